add_unit_tests(harness_tests
  SOURCES addressing_test.cpp choice_test.cpp cpu_claims_test.cpp direct_qp_test.cpp events_test.cpp loops_test.cpp memory_test.cpp
          poll_guard_test.cpp rights_test.cpp run_test.cpp
  LIBRARIES rdmabench_run rdmabench_registered)
