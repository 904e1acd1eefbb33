rankmesh_test(collective_tree tree.cpp)

rankmesh_suite(collective_suite groups.cpp mismatches.cpp movement.cpp own_buffers.cpp reductions.cpp windows.cpp)
rankmesh_variant(collective_suite uncrowded)
