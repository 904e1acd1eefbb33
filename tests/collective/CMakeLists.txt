rankmesh_test(collective_tree tree.cpp)
rankmesh_test(collective_arithmetic arithmetic.cpp)

add_executable(collective_fast_math fast_math.cpp)
target_link_libraries(collective_fast_math PRIVATE rankmesh_strict)
target_compile_options(collective_fast_math PRIVATE -O2 -ffast-math)
target_link_options(collective_fast_math PRIVATE -ffast-math)
add_test(NAME collective_fast_math COMMAND collective_fast_math)

rejected(BITS_OF_FLOATS "bit_xor need integers")
rejected(MEAN_OF_TRUTHS "mean needs floating-point numbers")

rankmesh_suite(collective_suite groups.cpp mismatches.cpp movement.cpp numerics.cpp own_buffers.cpp reductions.cpp windows.cpp)
rankmesh_variant(collective_suite uncrowded)
add_test(NAME collective_suite_two_hosts
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/../launch/two_hosts $<TARGET_FILE:collective_suite_local>)
set_tests_properties(collective_suite_two_hosts PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                     ENVIRONMENT RANKMESH_TEST_VARIANT=two_hosts)
rankmesh_slow(TESTS collective_suite_two_hosts)
