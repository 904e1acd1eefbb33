if(NOT TARGET rankmesh::data)
  return()
endif()

rankmesh_test(data_pieces cache.cpp file_lock.cpp hdfs_settings.cpp shard.cpp)
target_link_libraries(data_pieces PRIVATE rankmesh::data)

rankmesh_suite(index_suite index_dataset.cpp)

if(NOT TARGET rankmesh::parquet)
  return()
endif()

# Stands in for Hadoop's client library, and for the JVM that Arrow loads first.
add_library(fake_hdfs MODULE fake_hdfs.cpp)
target_link_libraries(fake_hdfs PRIVATE rankmesh_strict)

add_executable(parquet_files parquet.cpp urls.cpp)
add_dependencies(parquet_files fake_hdfs)
target_link_libraries(parquet_files PRIVATE test_main rankmesh::parquet)
target_compile_definitions(parquet_files PRIVATE
  FAKE_HDFS="$<TARGET_FILE:fake_hdfs>" REFERENCE_FILES="${PROJECT_SOURCE_DIR}/../shared/data/parquet")
add_test(NAME parquet_files COMMAND parquet_files --test-suite-exclude=reference)
add_test(NAME parquet_reference COMMAND parquet_files --test-suite=reference)
set_tests_properties(parquet_files parquet_reference PROPERTIES TIMEOUT 600)
set_tests_properties(parquet_reference PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED: ")
rankmesh_slow(PROGRAMS fake_hdfs parquet_files TESTS parquet_files parquet_reference)

if(NOT TARGET rankmesh::loader)
  return()
endif()

add_executable(loader batch_loader.cpp index_parquet.cpp object_store.cpp)
target_link_libraries(loader PRIVATE test_main rankmesh::loader)
add_test(NAME loader COMMAND loader)
set_tests_properties(loader PROPERTIES TIMEOUT 600)
rankmesh_slow(PROGRAMS loader TESTS loader)

find_package(Python3 QUIET COMPONENTS Interpreter)
if(RANKMESH_BUILD_SLOW_TESTS AND Python3_FOUND)
  find_program(RANKMESH_WEED weed DOC "The server of SeaweedFS")
  add_test(NAME object_store COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_object_store.py)
  set_tests_properties(object_store PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                                               ENVIRONMENT "PROBE=$<TARGET_FILE:loader>;WEED=${RANKMESH_WEED}")
  rankmesh_slow(TESTS object_store)
endif()
