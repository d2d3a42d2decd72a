add_unit_tests(perftest_tests
  SOURCES admission_test.cpp command_line_test.cpp figures_test.cpp
  LIBRARIES rdmabench_perftest rdmabench_registered)
