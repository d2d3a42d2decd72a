add_unit_tests(compare_tests
  SOURCES change_test.cpp comparison_test.cpp criteria_test.cpp history_test.cpp limits_test.cpp noise_test.cpp output_test.cpp set_up_test.cpp
          simulation_test.cpp
  LIBRARIES rdmabench_compare)
