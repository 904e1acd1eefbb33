rankmesh_suite(recovery_suite without_losses.cpp)

# These start their own jobs, and also run over UCX.
rankmesh_job_objects(recovery_cases checkpoint.cpp losses.cpp)
rankmesh_test(recovery)
target_link_libraries(recovery PRIVATE recovery_cases)

# It searches millions of states, and so is optimized in every build. It needs nothing of the engine.
add_executable(agreement_model agreement_model.cpp)
target_link_libraries(agreement_model PRIVATE rankmesh_strict)
target_include_directories(agreement_model PRIVATE ..)
target_compile_options(agreement_model PRIVATE -O2)
foreach(check IN ITEMS exhaustive random cost)
  add_test(NAME agreement_${check} COMMAND agreement_model ${check})
  set_tests_properties(agreement_${check} PROPERTIES TIMEOUT 600)
endforeach()
rankmesh_slow(PROGRAMS agreement_model TESTS agreement_exhaustive agreement_random agreement_cost)
