# Including the header is all that the suites need to run over TLS.
add_executable(tls tls.cpp)
target_link_libraries(tls PRIVATE local_jobs mesh_suite recovery_cases test_main rankmesh_dependency::openssl)
rankmesh_precompiled(tls)
add_test(NAME tls COMMAND tls --test-suite=tls)
add_test(NAME tls_suites COMMAND tls --test-suite-exclude=tls)
set_tests_properties(tls tls_suites PROPERTIES TIMEOUT 600)
set_tests_properties(tls_suites PROPERTIES ENVIRONMENT RANKMESH_TEST_VARIANT=tls)
rankmesh_slow(PROGRAMS tls TESTS tls tls_suites)
