# Whole programs, each on rankmesh and on every MPI. The two forms of a program share its kernels.
add_custom_target(bench_programs)
include_directories(${PROJECT_SOURCE_DIR}/examples)
# A loop's speed depends on where it falls in a cache line, so the kernels must fall alike in both forms.
add_compile_options(-falign-functions=64)

# rankmesh_program(NAME SOURCE_ON_RANKMESH LIBRARIES...): makes NAME_rankmesh, NAME_openmpi4 and so on.
function(rankmesh_program name source)
  rankmesh_benchmark(${name}_rankmesh ${source} bench_engine ${ARGN})
  rankmesh_mpi_benchmark(${name} ${name}_on_mpi.cpp ${ARGN})
  add_dependencies(bench_programs ${name}_rankmesh ${name})
endfunction()

rankmesh_program(stencil stencil_on_rankmesh.cpp)
rankmesh_program(cg ${PROJECT_SOURCE_DIR}/examples/nas_cg.cpp)

rankmesh_optional(found "the benchmark of NAS FT" fftw)
if(found)
  rankmesh_program(ft ${PROJECT_SOURCE_DIR}/examples/nas_ft.cpp rankmesh_dependency::fftw)
endif()
