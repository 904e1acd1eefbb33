rankmesh_test(mesh_protocol collective_log.cpp loans.cpp protocol.cpp)

rankmesh_suite(mesh_suite background.cpp call_sites.cpp deadlocks.cpp dropping.cpp interruptions.cpp memory.cpp point_to_point.cpp probes.cpp requests.cpp
               resources.cpp waits.cpp ../util/allocation_count.cpp)
set_source_files_properties(../util/allocation_count.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
rankmesh_variant(mesh_suite uncrowded)
foreach(variant IN ITEMS shm tcp)
  add_test(NAME ${variant}_huge COMMAND mesh_suite_local ${huge_message})
  set_tests_properties(${variant}_huge PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT RANKMESH_TEST_VARIANT=${variant})
  rankmesh_slow(TESTS ${variant}_huge)
endforeach()

rankmesh_test(random_programs random_deadlocks.cpp random_programs.cpp)
rankmesh_slow(PROGRAMS random_programs TESTS random_programs)
