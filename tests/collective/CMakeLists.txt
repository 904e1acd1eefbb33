rankmesh_test(collective_tree tree.cpp)

rankmesh_suite(collective_suite groups.cpp mismatches.cpp movement.cpp own_buffers.cpp reductions.cpp windows.cpp)
rankmesh_variant(collective_suite uncrowded)
add_test(NAME collective_suite_two_hosts
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../launch/two_hosts $<TARGET_FILE:collective_suite_local>)
set_tests_properties(collective_suite_two_hosts PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                     ENVIRONMENT RANKMESH_TEST_VARIANT=two_hosts)
