# Shared libraries for LazyLoader to open. The second has the older kind of ELF hash table.
add_library(sample_v1 MODULE fixtures/sample_library.cpp)
add_library(sample_v2 MODULE fixtures/sample_library.cpp)
add_library(sample_client MODULE fixtures/client_library.cpp)
target_compile_definitions(sample_v1 PRIVATE SAMPLE_VERSION=1)
target_compile_definitions(sample_v2 PRIVATE SAMPLE_VERSION=2)
target_link_options(sample_v1 PRIVATE LINKER:--hash-style=gnu)
target_link_options(sample_v2 PRIVATE LINKER:--hash-style=sysv)
set_target_properties(sample_v1 PROPERTIES OUTPUT_NAME sample SUFFIX .so.1)
set_target_properties(sample_v2 PROPERTIES OUTPUT_NAME sample SUFFIX .so.2)

# The log reads its variable once a process, so each setting needs a new one.
add_executable(log_probe fixtures/log_probe.cpp)
foreach(fixture IN ITEMS sample_v1 sample_v2 sample_client log_probe)
  target_link_libraries(${fixture} PRIVATE rankmesh_strict)
endforeach()

# Not rankmesh_test, since some sources must be the first to include their headers.
add_executable(util_pieces
  allocation_count.cpp hash64bits.cpp hash64bits_vectors.cpp lazy_loader.cpp log.cpp memory_and_cores.cpp
  perf_timer.cpp split_ranks.cpp tagged_enum.cpp xxhash_after.cpp xxhash_before.cpp)
set_source_files_properties(allocation_count.cpp xxhash_after.cpp xxhash_before.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(util_pieces PRIVATE test_main)
add_test(NAME util_pieces COMMAND util_pieces)
set_tests_properties(util_pieces PROPERTIES TIMEOUT 600)
add_dependencies(util_pieces sample_v1 sample_v2 sample_client log_probe)
target_compile_definitions(util_pieces PRIVATE
  SAMPLE_V1="$<TARGET_FILE:sample_v1>" SAMPLE_V2="$<TARGET_FILE:sample_v2>"
  SAMPLE_CLIENT="$<TARGET_FILE:sample_client>" LOG_PROBE="$<TARGET_FILE:log_probe>")

rankmesh_test(split_ranks_reference split_ranks_reference.cpp)
target_compile_definitions(split_ranks_reference PRIVATE
  REFERENCE_TABLE="${PROJECT_SOURCE_DIR}/../shared/data/split_ranks.tsv")
set_tests_properties(split_ranks_reference PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: ")

# The pinned hashes must be the ones that a second implementation of the documented encoding gives.
find_package(Python3 QUIET COMPONENTS Interpreter)
add_test(NAME hash64bits_reference
         COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/hash64bits_reference.py --check)
set_tests_properties(hash64bits_reference PROPERTIES SKIP_RETURN_CODE 77)
if(NOT Python3_FOUND)
  set_tests_properties(hash64bits_reference PROPERTIES DISABLED TRUE)
endif()

# rejected(CASE MESSAGE): the part of rejected.cpp that CASE selects must fail to compile, with this message.
function(rejected case message)
  string(TOLOWER ${case} name)
  set(includes $<TARGET_PROPERTY:util_pieces,INCLUDE_DIRECTORIES>)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  add_test(NAME rejects_${name} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -fsyntax-only -D${case} "-I$<JOIN:${includes},;-I>"
                   ${CMAKE_CURRENT_SOURCE_DIR}/rejected.cpp)
  set_tests_properties(rejects_${name} PROPERTIES PASS_REGULAR_EXPRESSION "error: [^\n]*${message}")
endfunction()

rejected(ENUM_UNKNOWN_NAME "TaggedEnum has no such name")
rejected(ENUM_DUPLICATE_NAME "TaggedEnum has a duplicate name")
rejected(ENUM_DUPLICATE_VALUE "TaggedEnum has a duplicate value")
rejected(ENUM_EMPTY_NAME "TaggedEnum has an empty name")
rejected(ENUM_NO_NAMES "TaggedEnum needs at least one name")
rejected(ENUM_VALUE_IN_NAME "to give a value, write Enumerator")
rejected(HASH_POINTER "hash64bits does not take a pointer")
rejected(HASH_NESTED_POINTER "hash64bits does not take a pointer")
rejected(HASH_OPAQUE_CLASS "hash64bits takes strings, numbers")
