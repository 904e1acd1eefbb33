# The MPIs that the benchmarks run beside. peers.py starts them.

include(${CMAKE_CURRENT_LIST_DIR}/../support/mpis.cmake)
add_compile_definitions(OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set(bench_mpis openmpi4 mpich4)
foreach(mpi IN ITEMS openmpi5 mpich5)
  if(TARGET mpis::${mpi})
    list(APPEND bench_mpis ${mpi})
  endif()
endforeach()

# rankmesh_mpi_benchmark(NAME SOURCE LIBRARIES...): makes NAME_openmpi4 and so on, and the target NAME for all of them.
function(rankmesh_mpi_benchmark name source)
  add_custom_target(${name})
  foreach(mpi IN LISTS bench_mpis)
    rankmesh_benchmark(${name}_${mpi} ${source} mpis::${mpi} ${ARGN})
    add_dependencies(${name} ${name}_${mpi})
  endforeach()
endfunction()
