# The MPIs that the benchmarks run beside. peers.py starts them.

# By name, since either may be the system's default MPI.
find_package(PkgConfig REQUIRED)
pkg_check_modules(openmpi4 REQUIRED IMPORTED_TARGET ompi-c)
pkg_check_modules(mpich4 REQUIRED IMPORTED_TARGET mpich)
add_library(bench::openmpi4 ALIAS PkgConfig::openmpi4)
add_library(bench::mpich4 ALIAS PkgConfig::mpich4)
add_compile_definitions(OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set(bench_mpis openmpi4 mpich4)

foreach(mpi IN ITEMS openmpi5 mpich5)
  set(RANKMESH_${mpi}_PREFIX "" CACHE PATH "Where ${mpi} is installed, if the benchmarks are to be built for it too")
  if(RANKMESH_${mpi}_PREFIX)
    add_library(bench::${mpi} SHARED IMPORTED)
    set_target_properties(bench::${mpi} PROPERTIES IMPORTED_LOCATION ${RANKMESH_${mpi}_PREFIX}/lib/libmpi.so
                                                   INTERFACE_INCLUDE_DIRECTORIES ${RANKMESH_${mpi}_PREFIX}/include)
    list(APPEND bench_mpis ${mpi})
  endif()
endforeach()

# rankmesh_mpi_benchmark(NAME SOURCE LIBRARIES...): makes NAME_openmpi4 and so on, and the target NAME for all of them.
function(rankmesh_mpi_benchmark name source)
  add_custom_target(${name})
  foreach(mpi IN LISTS bench_mpis)
    rankmesh_benchmark(${name}_${mpi} ${source} bench::${mpi} ${ARGN})
    add_dependencies(${name} ${name}_${mpi})
  endforeach()
endfunction()
