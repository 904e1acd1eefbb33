# The mesh, collective and farm suites again, and each adapter's own cases, over MPI and UCX. They take minutes, and so are
# labelled slow.
set_directory_properties(PROPERTIES LABELS slow)
set(suites mesh_suite collective_suite pattern_suite recovery_suite irregular_suite farm_suite test_main)

find_package(Python3 QUIET COMPONENTS Interpreter)
include(../support/mpis.cmake)

# mpi_tests(NAME NEEDS LAUNCHER_ARGUMENTS...): for one of the MPIs of mpis.cmake.
function(mpi_tests name needs)
  if(NOT TARGET mpis::${name})
    add_test(NAME ${name}_suites COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: needs ${needs}")
    set_tests_properties(${name}_suites PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: ")
    return()
  endif()

  rankmesh_job_objects(${name}_cases mpi.cpp)
  target_link_libraries(${name}_cases PUBLIC mpis::${name})
  add_executable(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${name}_cases ${suites})

  set(mpirun ${${name}_mpirun} ${ARGN})
  set(program $<TARGET_FILE:${name}_tests> --minimal)
  # The newer MPIs run the suites as the transport "auto" has them on several hosts.
  set(variant "")
  if(name MATCHES 5$)
    set(variant RANKMESH_TEST_VARIANT=mixed)
    list(PREPEND mpirun ${CMAKE_CURRENT_SOURCE_DIR}/on_loopback)
  else()
    add_test(NAME ${name}_huge COMMAND ${mpirun} -n 2 ${program} ${huge_message})
    set_tests_properties(${name}_huge PROPERTIES TIMEOUT 600 ENVIRONMENT "${mpi_settings}" PROCESSORS 2)
  endif()
  add_test(NAME ${name}_adapter COMMAND ${mpirun} -n 4 ${program} --test-suite=adapter)
  add_test(NAME ${name}_suites COMMAND ${mpirun} -n 11 ${program} --test-suite-exclude=adapter,alone)
  add_test(NAME ${name}_adopts COMMAND ${mpirun} -n 3 ${program} --test-case=*adopts*)
  add_test(NAME ${name}_aborts COMMAND ${mpirun} -n 3 ${program} --test-case=*aborts*)
  add_test(NAME ${name}_endings
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/endings ${mpirun} -n 3 ${program} --test-case=*leaves?early*)
  set_tests_properties(${name}_adapter ${name}_suites ${name}_adopts ${name}_aborts ${name}_endings
    PROPERTIES TIMEOUT 600 ENVIRONMENT "${mpi_settings};${variant}")
  set_tests_properties(${name}_suites PROPERTIES PROCESSORS 2)
  set_tests_properties(${name}_aborts PROPERTIES FAIL_REGULAR_EXPRESSION "the job went on"
    PASS_REGULAR_EXPRESSION "rank 1 failed, and aborts the job: the disk is full")

  if(TARGET full_probe)
    # A program must use the same PMIx library as its MPI.
    set(pmix rankmesh::pmix)
    if(name STREQUAL openmpi5)
      set(pmix ${RANKMESH_openmpi5_PREFIX}/lib/libpmix.so)
    endif()
    add_executable(${name}_probe ../launchers/beside_mpi.cpp)
    target_link_libraries(${name}_probe PRIVATE mpis::${name} probe ${pmix})
    target_include_directories(${name}_probe SYSTEM PRIVATE ${RANKMESH_PMIX_INCLUDE_DIR})
    add_test(NAME ${name}_exchanges
             COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/../launchers/test_exchanges.py)
    set_tests_properties(${name}_exchanges PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
      ENVIRONMENT "${probes};MPIRUN=${${name}_mpirun};MPI_PROBE=$<TARGET_FILE:${name}_probe>")
  endif()
endfunction()

set(mpi_settings OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_NET_DEVICES=lo)
mpi_tests(openmpi4 "pkg-config libopenmpi-dev openmpi-bin"
          --oversubscribe --mca oob_tcp_if_include lo --mca pml ob1 --mca btl vader,self)
mpi_tests(openmpi5 RANKMESH_openmpi5_PREFIX --oversubscribe --mca pml ob1 --mca btl sm,self)
mpi_tests(mpich4 "pkg-config libmpich-dev mpich" -iface lo)
mpi_tests(mpich5 RANKMESH_mpich5_PREFIX -iface lo)
if(TARGET mpich4_tests)
  add_test(NAME mpich_session
           COMMAND ${mpich4_mpirun} -iface lo -n 3 $<TARGET_FILE:mpich4_tests> --minimal --test-case=*session*)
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

  # The UCX that comes with Open MPI 5 runs the same program, as the transport "auto" has it on several hosts.
  if(TARGET mpis::openmpi5)
    set(newer "LD_LIBRARY_PATH=${RANKMESH_openmpi5_PREFIX}/lib;UCX_TLS=tcp;UCX_NET_DEVICES=lo")
    add_test(NAME ucx_newer_adapter COMMAND ucx_tests --test-suite=adapter)
    add_test(NAME ucx_newer_suites COMMAND ucx_tests --test-suite-exclude=adapter)
    set_tests_properties(ucx_newer_adapter PROPERTIES TIMEOUT 600 ENVIRONMENT "RANKMESH_TEST_VARIANT=ucx;${newer}")
    set_tests_properties(ucx_newer_suites PROPERTIES TIMEOUT 600 ENVIRONMENT "RANKMESH_TEST_VARIANT=mixed;${newer}")
  endif()
endif()
