add_unit_tests(common_tests
  SOURCES counter_kinds_test.cpp files_test.cpp host_list_test.cpp host_probe_test.cpp input_limits_test.cpp
          machine_test.cpp result_file_test.cpp statistics_test.cpp text_test.cpp
  LIBRARIES rdmabench_common)
