# The command is a thin layer over rankmesh::profile, so these test both.
if(TARGET rankmesh::profile AND TARGET rankmesh_cli)
  rankmesh_trace_test(profile queries hangs inputs pytorch truthfulness reference report)
  rankmesh_slow(TESTS profile_hangs profile_report)
else()
  message(STATUS "Skipping the tests of profiling, which need rankmesh::profile and the rankmesh command")
endif()
