add_unit_tests(sweep_tests
  SOURCES course_test.cpp extra_time_test.cpp suite_test.cpp
  LIBRARIES rdmabench_sweep rdmabench_registered)
