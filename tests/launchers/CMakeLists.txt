# Python starts one probe program in every way that a job can be started.
if(NOT TARGET rankmesh_cli)
  message(STATUS "Skipping the launchers' tests, which need the rankmesh command")
  return()
endif()
find_package(Python3 QUIET COMPONENTS Interpreter)

add_library(probe OBJECT probe.cpp)
target_link_libraries(probe PUBLIC rankmesh_strict rankmesh::compiled)
target_include_directories(probe PRIVATE ..)
rankmesh_precompiled(probe)
add_executable(launch_probe)
target_link_libraries(launch_probe PRIVATE probe)

set(probes "PROBE=$<TARGET_FILE:launch_probe>;RANKMESH=$<TARGET_FILE:rankmesh_cli>")
set(names configuration rendezvous command status terminal gdb hosts mpirun)
if(TARGET rankmesh::pmix AND TARGET rankmesh::tls)
  add_executable(full_probe components.cpp)
  target_link_libraries(full_probe PRIVATE probe rankmesh::pmix rankmesh::tls)
  list(APPEND probes "FULL_PROBE=$<TARGET_FILE:full_probe>")
  list(APPEND names slurm)
  rankmesh_slow(PROGRAMS full_probe)
endif()
set(probes ${probes} PARENT_SCOPE)

# A test exits with 77 if this machine lacks the launcher, gdb or the right to make network namespaces.
foreach(name IN LISTS names)
  add_test(NAME launchers_${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(launchers_${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
    ENVIRONMENT "${probes}")
  if(NOT name MATCHES "^(configuration|rendezvous|command|status)$")
    rankmesh_slow(TESTS launchers_${name})
  endif()
  if(NOT Python3_FOUND)
    set_tests_properties(launchers_${name} PROPERTIES DISABLED TRUE)
  endif()
endforeach()

if(RANKMESH_INSTALL)
  set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
  add_test(NAME launchers_installed
    COMMAND sh -c [[rm -rf "$2" && "$0" --install "$1" --prefix "$2" >/dev/null && "$2/bin/rankmesh" run -n 2 "$3"]]
            ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR} ${prefix} $<TARGET_FILE:launch_probe>)
  set_tests_properties(launchers_installed PROPERTIES TIMEOUT 600 PASS_REGULAR_EXPRESSION "rank 1 of 2: sum 1")
endif()
