add_unit_tests(fleet_tests
  SOURCES made_up_cluster.cpp many_fleets_test.cpp pairing_test.cpp ports_test.cpp scan_test.cpp verdict_test.cpp
          whole_scan_test.cpp
  LIBRARIES rdmabench_fleet rdmabench_registered rdmabench_compare)

# A benchmark, not a test: see docs/measurements.md.
add_executable(fleet-scale EXCLUDE_FROM_ALL made_up_cluster.cpp scale.cpp)
target_link_libraries(fleet-scale PRIVATE rdmabench_fleet rdmabench_registered)
