rankmesh_suite(pattern_suite grids.cpp views.cpp)
