rankmesh_test(farm_logic journal_file.cpp scheduler.cpp ../util/progress.cpp)
target_compile_definitions(farm_logic PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

rankmesh_suite(farm_suite calls.cpp)

rankmesh_job_objects(farm_survival_cases journals.cpp named_calls.cpp stopped_workers.cpp survival.cpp)
target_compile_definitions(farm_survival_cases PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
rankmesh_test(farm_survival)
target_link_libraries(farm_survival PRIVATE farm_survival_cases)
rankmesh_slow(PROGRAMS farm_survival farm_survival_cases TESTS farm_survival)
