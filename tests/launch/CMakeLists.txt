rankmesh_job_objects(launch_cases aborts.cpp background.cpp blame.cpp connect.cpp failures.cpp last_words.cpp min_ranks.cpp
                     requests.cpp run_on_local_network.cpp single_copy.cpp)
rankmesh_test(launch)
target_link_libraries(launch PRIVATE launch_cases)

add_executable(scale cuts.cpp large_jobs.cpp scale.cpp)
target_link_libraries(scale PRIVATE test_main)
rankmesh_precompiled(scale)
add_test(NAME many_ranks COMMAND scale --test-suite-exclude=hosts,cuts)
add_test(NAME two_hosts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two_hosts $<TARGET_FILE:scale> --test-suite=hosts)
add_test(NAME cuts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two_hosts $<TARGET_FILE:scale> --test-suite=cuts)
set_tests_properties(many_ranks two_hosts cuts PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
rankmesh_slow(PROGRAMS scale TESTS many_ranks two_hosts cuts)
