add_unit_tests(doctor_tests
  SOURCES access_test.cpp checks_test.cpp probes_test.cpp
  LIBRARIES rdmabench_doctor)
