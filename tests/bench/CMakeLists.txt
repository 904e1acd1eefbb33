# The benchmarks. Ours are built as a user would build them: at -O2, with no -march flag and every check on.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# rankmesh_benchmark(NAME SOURCE LIBRARIES...)
function(rankmesh_benchmark name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE rankmesh_strict ${ARGN})
endfunction()

rankmesh_benchmark(floors floors.cpp)
rankmesh_benchmark(utilities utilities.cpp)

# rankmesh::compiled, with this folder's flags.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  rankmesh_add_engine(bench_engine)
else()
  add_library(bench_engine ALIAS rankmesh_engine)
endif()
foreach(name IN ITEMS costs farm growth hangs irregular_costs large_jobs recovery_costs recovery_soak simulation soak)
  rankmesh_benchmark(${name} ${name}.cpp bench_engine)
endforeach()

add_library(mesh_cases OBJECT on_rankmesh.cpp)
target_include_directories(mesh_cases PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mesh_cases PUBLIC rankmesh_strict bench_engine)
rankmesh_benchmark(on_rankmesh "" mesh_cases)

include(peers.cmake)
rankmesh_mpi_benchmark(on_mpi on_mpi.cpp)
rankmesh_benchmark(farm_on_mpi farm_on_mpi.cpp mpis::openmpi4)
if(TARGET mpis::openmpi5)
  rankmesh_benchmark(recovery_on_mpi recovery_on_mpi.cpp mpis::openmpi5)
  rankmesh_benchmark(on_mpi_adapter on_adapters.cpp mesh_cases mpis::openmpi5)
endif()

find_library(RANKMESH_GLOO gloo REQUIRED)
rankmesh_benchmark(on_gloo on_gloo.cpp ${RANKMESH_GLOO})

if(TARGET rankmesh::ucx)
  rankmesh_benchmark(on_ucx on_ucx.cpp rankmesh::ucx)
endif()
if(TARGET rankmesh::tls)
  rankmesh_benchmark(on_openssl on_openssl.cpp rankmesh::tls)
endif()
if(TARGET rankmesh::ucx AND TARGET rankmesh::tls)
  rankmesh_benchmark(on_adapters on_adapters.cpp mesh_cases rankmesh::tls rankmesh::ucx)
endif()

if(TARGET rankmesh::parquet)
  rankmesh_benchmark(index_parquet index_parquet.cpp bench_engine rankmesh::parquet)
endif()

if(TARGET rankmesh::loader)
  rankmesh_benchmark(batch_loader batch_loader.cpp bench_engine rankmesh::loader)
endif()

if(TARGET rankmesh::profile)
  rankmesh_benchmark(recording recording.cpp bench_engine)
  rankmesh_benchmark(bare_json bare_json.cpp rankmesh::profile)
  # It shadows two of the engine's headers, and so has to be header-only, as does the twin that it is compared with.
  rankmesh_benchmark(on_rankmesh_header_only on_rankmesh.cpp)
  rankmesh_benchmark(on_rankmesh_unhooked on_rankmesh.cpp)
  target_include_directories(on_rankmesh_unhooked BEFORE PRIVATE unhooked)
  # Only `run tracing` builds them.
  set_target_properties(recording bare_json on_rankmesh_header_only on_rankmesh_unhooked PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_subdirectory(patterns)
add_subdirectory(programs)
