# Much of the time to compile a source goes to the headers, so a target's sources are compiled as one.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)  # takes an included source for a header
endif()

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC rankmesh_strict rankmesh::compiled rankmesh_dependency::doctest)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

# GCC 12 crashes on some long sources if their header is precompiled.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  target_precompile_headers(test_main PRIVATE <rankmesh/rankmesh.hpp>)
endif()
# What CMake would have precompiled.
file(CONFIGURE OUTPUT whole_library.hpp CONTENT "#pragma GCC system_header\n#include <rankmesh/rankmesh.hpp>\n")

# rankmesh_precompiled(TARGET): gives a target on rankmesh::compiled all of rankmesh.hpp, precompiled if it can be.
function(rankmesh_precompiled name)
  get_target_property(header test_main PRECOMPILE_HEADERS)
  if(header)
    target_precompile_headers(${name} REUSE_FROM test_main)
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_compile_options(${name} PRIVATE "SHELL:-include \"${PROJECT_BINARY_DIR}/tests/whole_library.hpp\"")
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
  set_tests_properties(${name}_custom ${name}_polled PROPERTIES LABELS slow)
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
if(RANKMESH_BUILD_SLOW_TESTS)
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
