# Much of the time to compile a source goes to the headers, so a target's sources are compiled as one.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)  # takes an included source for a header
endif()

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC rankmesh_strict rankmesh::compiled rankmesh_dependency::doctest)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

target_precompile_headers(test_main PRIVATE <rankmesh/rankmesh.hpp>)

# rankmesh_precompiled(TARGET): gives a target on rankmesh::compiled all of rankmesh.hpp, precompiled.
function(rankmesh_precompiled name)
  target_precompile_headers(${name} REUSE_FROM test_main)
  # GCC 12 can crash once it has collected garbage after reading such a header, so it is told to wait until 8 GiB.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13
     AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_compile_options(${name} PRIVATE --param=ggc-min-heapsize=8388608)
  endif()
endfunction()

# rankmesh_slow(PROGRAMS TARGET... TESTS TEST...): leaves them out of tests/run, which has minutes, and to CI.
function(rankmesh_slow)
  cmake_parse_arguments(PARSE_ARGV 0 slow "" "" "PROGRAMS;TESTS")
  foreach(test IN LISTS slow_TESTS)
    set_tests_properties(${test} PROPERTIES LABELS slow)
  endforeach()
  if(slow_PROGRAMS AND NOT RANKMESH_BUILD_SLOW_TESTS)
    set_target_properties(${slow_PROGRAMS} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# rankmesh_test(NAME SOURCES...): one doctest program, and one CTest test that runs it.
function(rankmesh_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_main)
  rankmesh_precompiled(${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# rankmesh_job_objects(NAME SOURCES...): test cases for more than one test program to link.
function(rankmesh_job_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE test_main)
  rankmesh_precompiled(${name})
endfunction()

# Starts jobs on this machine.
rankmesh_job_objects(local_jobs support/local_jobs.cpp)

# rankmesh_variant(SUITE VARIANT): the test that runs a suite in one of the ways of support/local_jobs.cpp.
function(rankmesh_variant name variant)
  add_test(NAME ${name}_${variant} COMMAND ${name}_local)
  set_tests_properties(${name}_${variant} PROPERTIES TIMEOUT 600 ENVIRONMENT RANKMESH_TEST_VARIANT=${variant})
  if(NOT variant MATCHES "^(shm|tcp)$")
    rankmesh_slow(TESTS ${name}_${variant})
  endif()
endfunction()

# rankmesh_suite(NAME SOURCES...): test cases that start ranks only through support/job.hpp, and so suit any transport.
# NAME is their object library; NAME_local runs them on this machine, once for each kind of transport.
function(rankmesh_suite name)
  rankmesh_job_objects(${name} ${ARGN})
  add_executable(${name}_local)
  target_link_libraries(${name}_local PRIVATE ${name} local_jobs test_main)
  foreach(variant IN ITEMS shm tcp mixed threads custom polled)
    rankmesh_variant(${name} ${variant})
  endforeach()
endfunction()

# Selects the one case that is otherwise skipped, for its 3 GiB of memory.
set(huge_message --no-skip --test-suite=huge)

add_subdirectory(package)
add_subdirectory(util)
add_subdirectory(wire)
add_subdirectory(transport)
add_subdirectory(testing)
add_subdirectory(mesh)
add_subdirectory(collective)
add_subdirectory(pattern)
add_subdirectory(irregular)
add_subdirectory(launch)
add_subdirectory(recovery)
add_subdirectory(farm)
if(TARGET rankmesh::tls)
  add_subdirectory(tls)
endif()
add_subdirectory(launchers)
# MPI and UCX leak, and so cannot be tested under the sanitizers.
if(RANKMESH_BUILD_SLOW_TESTS AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  add_subdirectory(adapters)
endif()
add_subdirectory(data)
add_subdirectory(trace)
add_subdirectory(profile)
add_subdirectory(release)

if(TARGET rankmesh::hwloc)
  rankmesh_test(topology launch/topology.cpp)
  target_link_libraries(topology PRIVATE rankmesh::hwloc)
endif()
