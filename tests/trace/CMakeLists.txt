# Python runs real jobs with planted causes, and reads their traces. tests/profile asks the queries about them.
if(NOT TARGET rankmesh_cli)
  message(STATUS "Skipping the tests of tracing, which need the rankmesh command")
  return()
endif()

add_executable(planted planted.cpp)
target_link_libraries(planted PRIVATE rankmesh_strict rankmesh::compiled)
rankmesh_precompiled(planted)

# rankmesh_trace_test(PREFIX NAME...): runs test_NAME.py of the calling folder. It exits with 77 to be skipped.
function(rankmesh_trace_test prefix)
  find_package(Python3 QUIET COMPONENTS Interpreter)
  set(variables PROBE=$<TARGET_FILE:planted> RANKMESH=$<TARGET_FILE:rankmesh_cli>
                PYTHONPATH=${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  foreach(name IN LISTS ARGN)
    add_test(NAME ${prefix}_${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(${prefix}_${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT "${variables}")
    if(NOT Python3_FOUND)
      set_tests_properties(${prefix}_${name} PROPERTIES DISABLED TRUE)
    endif()
  endforeach()
endfunction()

rankmesh_trace_test(trace recording clocks)
