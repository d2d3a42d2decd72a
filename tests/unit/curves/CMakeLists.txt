add_unit_tests(curves_tests
  SOURCES knees_test.cpp levels_test.cpp made_up_nic.cpp study_test.cpp
  LIBRARIES rdmabench_characterize rdmabench_registered)
