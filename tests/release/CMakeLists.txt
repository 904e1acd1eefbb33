# Builds what users of earlier releases wrote. The folders beside this file are frozen; this file is not.
#
#   cmake --build BUILD --target release_programs
#   ctest --test-dir BUILD --build-config released --label-regex release
#
# The programs are not part of the default build, so CTest sees their tests only under that configuration.
set(frozen ${CMAKE_CURRENT_SOURCE_DIR}/1672e2f)
add_custom_target(release_programs)

# Without rankmesh_strict: a new warning must not fail a file that nobody may edit.
add_library(release_main OBJECT EXCLUDE_FROM_ALL ${frozen}/main.cpp)
target_link_libraries(release_main PUBLIC rankmesh::rankmesh)

# release_test(NAME COMMAND...)
function(release_test name)
  add_test(NAME release_${name} COMMAND ${ARGN} CONFIGURATIONS released WORKING_DIRECTORY ${frozen})
  set_tests_properties(release_${name} PROPERTIES LABELS release TIMEOUT 600 SKIP_REGULAR_EXPRESSION "SKIPPED: ")
endfunction()

function(release_skip name needs)
  release_test(${name} ${CMAKE_COMMAND} -E echo "SKIPPED: needs ${needs}")
endfunction()

# release_program(NAME COMPONENT SOURCES... [LAUNCHER COMMAND...]): one program, and the test that runs it.
function(release_program name component)
  cmake_parse_arguments(PARSE_ARGV 2 program "" "" LAUNCHER)
  if(NOT TARGET rankmesh::${component})
    release_skip(${name} rankmesh::${component})
    return()
  endif()
  list(TRANSFORM program_UNPARSED_ARGUMENTS PREPEND ${frozen}/ OUTPUT_VARIABLE sources)
  add_executable(release_${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(release_${name} PRIVATE release_main rankmesh::${component})
  add_dependencies(release_programs release_${name})
  release_test(${name} ${program_LAUNCHER} $<TARGET_FILE:release_${name}>)
endfunction()

# The sums are pinned here in turn, so that a file cannot leave together with its line.
release_test(frozen sh -c [[echo "$0  SHA256SUMS" | sha256sum --check && sha256sum --check --strict --quiet SHA256SUMS]]
             af436272a1845d8d5e1f70b129fd1149b594724a67ceea6a9c44422809c4d6f7)

release_program(one_header rankmesh one_header.cpp)
release_program(utilities rankmesh utilities.cpp hash64bits.cpp)
# Each program that starts a job compiles the engine, so these are one.
release_program(jobs data messages.cpp requests.cpp collectives.cpp serialization.cpp spellings.cpp local_jobs.cpp
                launching.cpp transports.cpp farm.cpp journal.cpp index.cpp tracing.cpp)
release_program(files data shards.cpp files.cpp)
release_program(parquet parquet parquet.cpp)
release_program(topology hwloc topology.cpp)
release_program(profile profile profile.cpp)
release_program(ucx ucx ucx.cpp)

# The options, which keep the traffic on this host, are Open MPI's. It is the one that CMake finds on Debian.
find_program(RANKMESH_MPIRUN_openmpi mpirun.openmpi)
if(RANKMESH_MPIRUN_openmpi)
  release_program(mpi mpi mpi.cpp
    LAUNCHER ${CMAKE_COMMAND} -E env OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_NET_DEVICES=lo
             ${RANKMESH_MPIRUN_openmpi} -n 3 --oversubscribe
             --mca oob_tcp_if_include lo --mca pml ob1 --mca btl vader,self)
else()
  release_skip(mpi openmpi-bin)
endif()

find_package(Python3 QUIET COMPONENTS Interpreter)
if(TARGET rankmesh_cli AND Python3_FOUND)
  add_dependencies(release_programs rankmesh_cli)
  set(script ${Python3_EXECUTABLE} -B command.py $<TARGET_FILE:rankmesh_cli> $<TARGET_FILE:release_jobs>)
  release_test(command ${script} Run Info)
else()
  release_skip(command "the rankmesh command and Python")
endif()
if(script AND TARGET rankmesh::profile)
  release_test(command_traces ${script} Traces)
else()
  release_skip(command_traces "the rankmesh command, rankmesh::profile and Python")
endif()
