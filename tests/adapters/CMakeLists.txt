# The mesh, collective and farm suites again, and each adapter's own cases, over MPI and UCX. They take minutes, and so are
# labelled slow.
set_directory_properties(PROPERTIES LABELS slow)
set(suites mesh_suite collective_suite pattern_suite recovery_suite irregular_suite farm_suite test_main)

# mpi_tests(NAME PKG_CONFIG_MODULE DEBIAN_PACKAGES LAUNCHER_ARGUMENTS...): for one MPI, whose launcher is mpirun.NAME.
function(mpi_tests name module packages)
  find_package(PkgConfig QUIET)
  find_program(RANKMESH_MPIRUN_${name} mpirun.${name})
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(NOT ${name}_FOUND OR NOT RANKMESH_MPIRUN_${name})
    add_test(NAME ${name}_suites COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: needs pkg-config ${packages}")
    set_tests_properties(${name}_suites PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: ")
    return()
  endif()

  rankmesh_job_objects(${name}_cases mpi.cpp)
  target_link_libraries(${name}_cases PUBLIC PkgConfig::${name})
  add_executable(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${name}_cases ${suites})

  set(mpirun ${RANKMESH_MPIRUN_${name}} ${ARGN})
  set(program $<TARGET_FILE:${name}_tests> --minimal)
  add_test(NAME ${name}_adapter COMMAND ${mpirun} -n 4 ${program} --test-suite=adapter)
  add_test(NAME ${name}_suites COMMAND ${mpirun} -n 11 ${program} --test-suite-exclude=adapter,alone)
  add_test(NAME ${name}_adopts COMMAND ${mpirun} -n 3 ${program} --test-case=*adopts*)
  add_test(NAME ${name}_aborts COMMAND ${mpirun} -n 3 ${program} --test-case=*aborts*)
  add_test(NAME ${name}_endings
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/endings ${mpirun} -n 3 ${program} --test-case=*leaves?early*)
  add_test(NAME ${name}_huge COMMAND ${mpirun} -n 2 ${program} ${huge_message})
  set_tests_properties(${name}_adapter ${name}_suites ${name}_huge ${name}_adopts ${name}_aborts ${name}_endings
    PROPERTIES TIMEOUT 600
    ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;UCX_NET_DEVICES=lo")
  set_tests_properties(${name}_suites ${name}_huge PROPERTIES PROCESSORS 2)
  set_tests_properties(${name}_aborts PROPERTIES FAIL_REGULAR_EXPRESSION "the job went on"
    PASS_REGULAR_EXPRESSION "rank 1 failed, and aborts the job: the disk is full")
endfunction()

mpi_tests(openmpi ompi-c "libopenmpi-dev openmpi-bin"
          --oversubscribe --mca oob_tcp_if_include lo --mca pml ob1 --mca btl vader,self)
mpi_tests(mpich mpich "libmpich-dev mpich" -iface lo)
if(TARGET mpich_tests)
  add_test(NAME mpich_session
           COMMAND ${RANKMESH_MPIRUN_mpich} -iface lo -n 3 $<TARGET_FILE:mpich_tests> --minimal --test-case=*session*)
  set_tests_properties(mpich_session PROPERTIES TIMEOUT 600 ENVIRONMENT UCX_NET_DEVICES=lo)
endif()

if(TARGET rankmesh::ucx)
  rankmesh_job_objects(ucx_cases ucx.cpp)
  target_link_libraries(ucx_cases PUBLIC rankmesh_dependency::ucx)
  add_executable(ucx_tests)
  target_link_libraries(ucx_tests PRIVATE ucx_cases local_jobs ${suites})
  add_executable(ucx_deaths)
  target_link_libraries(ucx_deaths PRIVATE ucx_cases local_jobs launch_cases farm_survival_cases recovery_cases test_main)
  foreach(path IN ITEMS sm tcp)
    add_test(NAME ucx_${path}_adapter COMMAND ucx_tests --test-suite=adapter)
    add_test(NAME ucx_${path}_suites COMMAND ucx_tests --test-suite-exclude=adapter)
    add_test(NAME ucx_${path}_deaths COMMAND ucx_deaths --test-suite=deaths)
    add_test(NAME ucx_${path}_huge COMMAND ucx_tests ${huge_message})
    set_tests_properties(ucx_${path}_adapter ucx_${path}_suites ucx_${path}_deaths ucx_${path}_huge PROPERTIES TIMEOUT 600
      ENVIRONMENT "RANKMESH_TEST_VARIANT=ucx;UCX_TLS=${path};UCX_NET_DEVICES=lo")
    set_tests_properties(ucx_${path}_suites ucx_${path}_huge PROPERTIES PROCESSORS 2)
  endforeach()
endif()
