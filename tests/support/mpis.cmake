# The MPIs that the tests and the benchmarks use. Each one that is found has a target mpis::NAME, and its launcher in
# NAME_mpirun.

# By name, since either may be the system's default MPI.
find_package(PkgConfig QUIET)
macro(rankmesh_system_mpi name module launcher)
  find_program(RANKMESH_${name}_MPIRUN ${launcher})
  if(PkgConfig_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  endif()
  if(${name}_FOUND AND RANKMESH_${name}_MPIRUN)
    add_library(mpis::${name} ALIAS PkgConfig::${name})
    set(${name}_mpirun ${RANKMESH_${name}_MPIRUN})
  endif()
endmacro()

macro(rankmesh_conda_mpi name launcher)
  set(RANKMESH_${name}_PREFIX "" CACHE PATH "Where ${name} is installed, if it is to be used too")
  if(RANKMESH_${name}_PREFIX)
    add_library(mpis::${name} SHARED IMPORTED)
    set_target_properties(mpis::${name} PROPERTIES IMPORTED_LOCATION ${RANKMESH_${name}_PREFIX}/lib/libmpi.so
                                                   INTERFACE_INCLUDE_DIRECTORIES ${RANKMESH_${name}_PREFIX}/include)
    set(${name}_mpirun ${RANKMESH_${name}_PREFIX}/bin/${launcher})
  endif()
endmacro()

rankmesh_system_mpi(openmpi4 ompi-c mpirun.openmpi)
rankmesh_system_mpi(mpich4 mpich mpirun.mpich)
rankmesh_conda_mpi(openmpi5 mpirun)
rankmesh_conda_mpi(mpich5 mpiexec.hydra)
