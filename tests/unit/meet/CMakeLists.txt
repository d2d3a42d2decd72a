add_unit_tests(meet_tests
  SOURCES agents_test.cpp authentication_test.cpp bare_client.cpp caps_test.cpp losses_test.cpp meeting_place.cpp
          processes.cpp registry_test.cpp steps_test.cpp tcp_test.cpp token_test.cpp watchdog_test.cpp
  LIBRARIES rdmabench_meet)
if(NOT RDMABENCH_MEMCACHED)
  message(STATUS "The unit tests that meet through memcached are left out with it")
  set_tests_properties(meet_tests PROPERTIES ENVIRONMENT "GTEST_FILTER=-*/memcached:*InRegistry.*")
  target_compile_definitions(meet_tests PRIVATE WITHOUT_MEMCACHED)
endif()
