# A user's project. It gets rankmesh from a folder, from a git URL or, by default, from an installation.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(FROM_FOLDER)
  add_subdirectory(${FROM_FOLDER} rankmesh)
elseif(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(rankmesh GIT_REPOSITORY ${FROM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(rankmesh)
else()
  find_package(rankmesh 0.1 REQUIRED COMPONENTS ${NEEDED} OPTIONAL_COMPONENTS ${WANTED})
endif()

add_executable(app EXCLUDE_FROM_ALL app.cpp)
target_link_libraries(app PRIVATE rankmesh::rankmesh)
add_executable(small_app small_app.cpp)
target_link_libraries(small_app PRIVATE rankmesh::rankmesh)

if(COMPILED)
  # The engine goes into a shared library, and a library that links it can be exported.
  add_library(add_up STATIC add_up.cpp)
  target_link_libraries(add_up PUBLIC rankmesh::compiled)
  set_target_properties(add_up PROPERTIES POSITION_INDEPENDENT_CODE ON)
  add_library(job SHARED job.cpp)
  target_link_libraries(job PRIVATE add_up $<TARGET_NAME_IF_EXISTS:rankmesh::ucx>)
  add_executable(compiled_app compiled_app.cpp)
  target_link_libraries(compiled_app PRIVATE job)
  install(TARGETS add_up EXPORT consumer)
  install(EXPORT consumer DESTINATION share/consumer)
endif()

# The component that the test adds to its copy of rankmesh.
if(TARGET rankmesh::sample)
  add_executable(with_sample with_sample.cpp)
  target_link_libraries(with_sample PRIVATE rankmesh::sample)
endif()
