add_unit_tests(report_tests
  SOURCES console_test.cpp
  LIBRARIES rdmabench_console rdmabench_registered)
