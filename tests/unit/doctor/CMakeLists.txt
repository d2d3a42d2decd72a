add_unit_tests(doctor_tests
  SOURCES access_test.cpp checks_test.cpp gpus_test.cpp made_up_server.cpp path_check_test.cpp real_hosts_test.cpp
  LIBRARIES rdmabench_doctor rdmabench_registered)
