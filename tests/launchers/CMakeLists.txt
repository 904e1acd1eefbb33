# Python starts one probe program in every way that a job can be started.
if(NOT TARGET rankmesh_cli)
  message(STATUS "Skipping the launchers' tests, which need the rankmesh command")
  return()
endif()
find_package(Python3 QUIET COMPONENTS Interpreter)

add_executable(launch_probe probe.cpp)
target_link_libraries(launch_probe PRIVATE rankmesh_strict rankmesh::compiled)
target_include_directories(launch_probe PRIVATE ..)
rankmesh_precompiled(launch_probe)

# A test exits with 77 if this machine lacks the launcher, gdb or the right to make network namespaces.
foreach(name IN ITEMS configuration rendezvous command status terminal gdb hosts mpirun slurm)
  add_test(NAME launchers_${name} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(launchers_${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
    ENVIRONMENT "PROBE=$<TARGET_FILE:launch_probe>;RANKMESH=$<TARGET_FILE:rankmesh_cli>")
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
