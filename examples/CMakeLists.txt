# Small whole programs.

# rankmesh_example(NAME LIBRARIES...)
function(rankmesh_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE rankmesh_strict ${ARGN})
  if(RANKMESH_BUILD_TESTS AND ARGN STREQUAL rankmesh::compiled)
    rankmesh_precompiled(${name})
  endif()
endfunction()

rankmesh_example(bfs rankmesh::compiled)
rankmesh_example(heat rankmesh::compiled)
rankmesh_example(heat_grid rankmesh::compiled)
rankmesh_example(custom_transport rankmesh::compiled)
rankmesh_example(resilient_solver rankmesh::compiled)
rankmesh_example(sweep rankmesh::compiled)
rankmesh_example(training rankmesh::compiled)

# rankmesh_nas_example(NAME RANK_COUNTS ANSWER LIBRARIES...), where ANSWER matches what class S must print.
function(rankmesh_nas_example name rank_counts answer)
  rankmesh_example(${name} rankmesh::compiled ${ARGN})
  if(NOT RANKMESH_BUILD_TESTS OR NOT TARGET rankmesh_cli)
    return()
  endif()
  foreach(ranks IN LISTS rank_counts)
    add_test(NAME ${name}_${ranks} COMMAND rankmesh_cli run -n ${ranks} $<TARGET_FILE:${name}> S)
    set_tests_properties(${name}_${ranks} PROPERTIES TIMEOUT 120
      PASS_REGULAR_EXPRESSION "ranks: ${ranks}\n${answer}.*This matches.*In communication: [0-9.]+ s\n")
  endforeach()
  add_test(NAME ${name}_wrong_class COMMAND sh -c "$0 B; echo status $?" $<TARGET_FILE:${name}>)
  set_tests_properties(${name}_wrong_class PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "no class 'B'.*status 2")
endfunction()

# 6 ranks make a grid that is not square, and vectors that need padding.
rankmesh_nas_example(nas_cg "1;4;6" "zeta = 8.59717750786")
rankmesh_optional(found "the example nas_ft" fftw)
if(found)
  # 67 ranks outnumber the planes.
  rankmesh_nas_example(nas_ft "1;3;4;67" "checksum 1 = 554.608700496" rankmesh_dependency::fftw)
endif()

# It is header-only, as in the README, unless the tests have compiled the engine already.
if(NOT RANKMESH_BUILD_TESTS)
  rankmesh_example(hello)
elseif(RANKMESH_BUILD_SLOW_TESTS)
  rankmesh_example(hello rankmesh::compiled)
  add_test(NAME hello COMMAND hello)
  set_tests_properties(hello PROPERTIES TIMEOUT 120 LABELS slow
    PASS_REGULAR_EXPRESSION "from 3, sum 6\n.*from 0.*from 1.*from 2, sum 6\n")
endif()

if(TARGET rankmesh::parquet)
  rankmesh_example(parquet_sum rankmesh::compiled rankmesh::parquet)
  if(RANKMESH_BUILD_TESTS)
    add_test(NAME parquet_sum COMMAND parquet_sum)
    set_tests_properties(parquet_sum PROPERTIES TIMEOUT 120)
  endif()
endif()

if(RANKMESH_BUILD_TESTS)
  add_test(NAME heat_grid COMMAND heat_grid)
  set_tests_properties(heat_grid PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "On 3 x 2 ranks.*This matches")
  add_test(NAME training COMMAND training)
  set_tests_properties(training PROPERTIES TIMEOUT 120)
  add_test(NAME resilient_solver COMMAND resilient_solver)
  set_tests_properties(resilient_solver PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "3 of 6 ranks.*the same bits")
  add_test(NAME bfs COMMAND bfs)
  set_tests_properties(bfs PROPERTIES TIMEOUT 120 PASS_REGULAR_EXPRESSION "Both agree with a search on one rank")
  add_test(NAME custom_transport_local COMMAND custom_transport)
  set_tests_properties(custom_transport_local PROPERTIES TIMEOUT 120)
  add_test(NAME sweep COMMAND sh -c "rm -f sweep.journal && $0 sweep.journal 4 && $0 sweep.journal 6" $<TARGET_FILE:sweep>)
  set_tests_properties(sweep PROPERTIES TIMEOUT 120
    PASS_REGULAR_EXPRESSION "1.50 +0.9[0-9]+ .*computed 4 of 4.*1.50 +0.9[0-9]+ .*computed 2 of 6")
  if(TARGET rankmesh_cli)
    add_test(NAME custom_transport_joined COMMAND rankmesh_cli run -n 3 $<TARGET_FILE:custom_transport> join)
    set_tests_properties(custom_transport_joined PROPERTIES TIMEOUT 120 FAIL_REGULAR_EXPRESSION "rank 0 of 1")
  endif()
endif()
