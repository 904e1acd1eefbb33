# What rankmesh depends on, and its optional components. The build, the installed package, the single header's
# generator and CI all read this file; dependencies.cmake explains the two kinds of row.

rankmesh_dependency(asio HEADER asio.hpp DEBIAN libasio-dev CONDA asio VCPKG asio)
rankmesh_dependency(pfr HEADER boost/pfr/core.hpp DEBIAN libboost1.81-dev CONDA libboost-headers VCPKG boost-pfr)
rankmesh_dependency(xxhash HEADER xxhash.h DEBIAN libxxhash-dev CONDA xxhash VCPKG xxhash)
rankmesh_dependency(doctest HEADER doctest/doctest.h DEBIAN doctest-dev CONDA doctest VCPKG doctest)
rankmesh_dependency(cli11 HEADER CLI/CLI.hpp DEBIAN libcli11-dev CONDA cli11 VCPKG cli11)
rankmesh_dependency(fftw HEADER fftw3.h LIBRARIES fftw3 DEBIAN libfftw3-dev CONDA fftw VCPKG fftw3)

set(rankmesh_core_needs asio pfr xxhash)

rankmesh_dependency(mpi PACKAGE MPI COMPONENTS CXX TARGETS MPI::MPI_CXX DEBIAN libopenmpi-dev CONDA openmpi VCPKG mpi)
rankmesh_component(mpi HEADERS mpi.hpp NEEDS mpi)

rankmesh_dependency(ucx HEADER ucp/api/ucp.h LIBRARIES ucp ucs DEBIAN libucx-dev CONDA ucx)
rankmesh_component(ucx HEADERS transport/ucx.hpp NEEDS ucx)

rankmesh_dependency(openssl HEADER openssl/ssl.h LIBRARIES ssl crypto DEBIAN libssl-dev CONDA openssl VCPKG openssl)
rankmesh_component(tls HEADERS transport/tls.hpp NEEDS openssl)

rankmesh_dependency(pmix HEADER pmix.h FOLDERS lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2/include LIBRARIES pmix
                    DEBIAN libpmix-dev CONDA libpmix-devel)
rankmesh_component(pmix HEADERS launch/pmix.hpp NEEDS pmix)

rankmesh_component(testing HEADERS testing/conformance.hpp)

rankmesh_dependency(hwloc HEADER hwloc.h LIBRARIES hwloc DEBIAN libhwloc-dev CONDA libhwloc VCPKG hwloc)
rankmesh_component(hwloc HEADERS launch/topology.hpp NEEDS hwloc)

rankmesh_dependency(property_tree HEADER boost/property_tree/xml_parser.hpp
                    DEBIAN libboost1.81-dev CONDA libboost-headers VCPKG boost-property-tree)
rankmesh_component(data HEADERS data/index_dataset.hpp data/shard.hpp data/cache.hpp data/hdfs_settings.hpp
                   NEEDS property_tree)

rankmesh_dependency(parquet PACKAGE Parquet CONFIG TARGETS Parquet::parquet_shared LINK_ITS_FOLDER
                    CONDA libparquet VCPKG arrow)
rankmesh_component(parquet HEADERS data/index_dataset.hpp data/shard.hpp data/cache.hpp data/parquet.hpp
                   NEEDS property_tree parquet)

rankmesh_dependency(arrow_dataset PACKAGE ArrowDataset CONFIG TARGETS ArrowDataset::arrow_dataset_shared
                    CONDA libarrow-dataset VCPKG arrow[dataset])
rankmesh_component(loader HEADERS data/batch_loader.hpp NEEDS property_tree parquet arrow_dataset)

rankmesh_dependency(json HEADER nlohmann/json.hpp DEBIAN nlohmann-json3-dev CONDA nlohmann_json VCPKG nlohmann-json)
rankmesh_dependency(zlib HEADER zlib.h LIBRARIES z DEBIAN zlib1g-dev CONDA zlib VCPKG zlib)
rankmesh_component(profile HEADERS profile.hpp NEEDS json zlib)
