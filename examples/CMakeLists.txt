# Small whole programs.

# rankmesh_example(NAME LIBRARIES...)
function(rankmesh_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE rankmesh_strict ${ARGN})
endfunction()

rankmesh_example(heat rankmesh::compiled)
rankmesh_example(hello)  # header-only, as in the README
rankmesh_example(custom_transport rankmesh::compiled)
rankmesh_example(sweep rankmesh::compiled)

if(TARGET rankmesh::parquet)
  rankmesh_example(parquet_sum rankmesh::compiled rankmesh::parquet)
  if(RANKMESH_BUILD_TESTS)
    add_test(NAME parquet_sum COMMAND parquet_sum)
    set_tests_properties(parquet_sum PROPERTIES TIMEOUT 120)
  endif()
endif()

if(RANKMESH_BUILD_TESTS)
  add_test(NAME hello COMMAND hello)
  add_test(NAME custom_transport_local COMMAND custom_transport)
  set_tests_properties(hello custom_transport_local PROPERTIES TIMEOUT 120)
  set_tests_properties(hello PROPERTIES PASS_REGULAR_EXPRESSION "from 3, sum 6\n.*from 0.*from 1.*from 2, sum 6\n")
  add_test(NAME sweep COMMAND sh -c "rm -f sweep.journal && $0 sweep.journal 4 && $0 sweep.journal 6" $<TARGET_FILE:sweep>)
  set_tests_properties(sweep PROPERTIES TIMEOUT 120
    PASS_REGULAR_EXPRESSION "1.50 +0.9[0-9]+ .*computed 4 of 4.*1.50 +0.9[0-9]+ .*computed 2 of 6")
  if(TARGET rankmesh_cli)
    add_test(NAME custom_transport_joined COMMAND rankmesh_cli run -n 3 $<TARGET_FILE:custom_transport> join)
    set_tests_properties(custom_transport_joined PROPERTIES TIMEOUT 120 FAIL_REGULAR_EXPRESSION "rank 0 of 1")
  endif()
endif()
