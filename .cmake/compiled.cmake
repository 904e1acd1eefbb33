# Makes rankmesh::compiled. Installed with the package, so that the engine is built with the consumer's compiler and flags.

# rankmesh_add_engine(NAME): a library of the engine's bodies, which is built only if something links it.
function(rankmesh_add_engine name)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <rankmesh/src.hpp>\n")
  add_library(${name} STATIC EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_definitions(${name} PUBLIC RANKMESH_SEPARATE_COMPILATION)
  target_link_libraries(${name} PUBLIC rankmesh::rankmesh)
  # Without it, position-independent code calls each of its own functions through a table, and inlines none.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-fno-semantic-interposition>)
endfunction()

# rankmesh_add_compiled([GLOBAL]): the target is an imported one, so that a library which links it can be exported.
function(rankmesh_add_compiled)
  if(NOT TARGET rankmesh_engine)
    rankmesh_add_engine(rankmesh_engine)
  endif()
  add_library(rankmesh::compiled INTERFACE IMPORTED ${ARGN})
  target_link_libraries(rankmesh::compiled INTERFACE rankmesh_engine)
endfunction()
