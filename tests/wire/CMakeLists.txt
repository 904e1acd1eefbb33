add_library(wire_plugin MODULE fixtures/plugin.cpp)
target_link_libraries(wire_plugin PRIVATE rankmesh_strict)
set_target_properties(wire_plugin PROPERTIES CXX_VISIBILITY_PRESET hidden)

rankmesh_test(wire codec.cpp contrasts.cpp fingerprint.cpp user_types.cpp)
# With a precompiled header, GCC forgets the priority of an initializer, which one of the cases needs.
set_target_properties(wire PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
set_target_properties(wire PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(wire wire_plugin)
target_compile_definitions(wire PRIVATE PLUGIN="$<TARGET_FILE:wire_plugin>")

# rejected() comes from util/, and compiles the rejected.cpp of the directory that calls it.
rejected(SEND_POINTER "a pointer cannot be sent")
rejected(SEND_OPAQUE_CLASS "this type is not serializable")
rejected(RECEIVE_VIEW "a view owns no memory")
rejected(RECEIVE_NAMED_RANGE "more than its elements[^\n]*Serializer")
rejected(SEND_DERIVED_AGGREGATE "has a base class")
rejected(RECEIVE_ARRAY_AND_BIT_FIELD "Use std::array for the array")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  rejected(TEMPORARY_AGGREGATE "Give it a name first")
  rejected(TEMPORARY_CLOSURE "Give it a name first")
endif()
