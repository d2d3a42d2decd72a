add_unit_tests(bulk_tests
  SOURCES copy_test.cpp stream_test.cpp
  LIBRARIES rdmabench_copy rdmabench_registered)
