rankmesh_test(conformance conformance.cpp)
target_link_libraries(conformance PRIVATE rankmesh::testing)
