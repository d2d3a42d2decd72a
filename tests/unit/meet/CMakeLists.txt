add_unit_tests(meet_tests SHARDS 4
  SOURCES agents_test.cpp authentication_test.cpp bare_client.cpp caps_test.cpp losses_test.cpp meeting_place.cpp
          processes.cpp registry_test.cpp steps_test.cpp tcp_test.cpp token_test.cpp watchdog_test.cpp
  LIBRARIES rdmabench_control)
if(NOT RDMABENCH_MEMCACHED)
  message(STATUS "The unit tests that meet through memcached are left out with it")
  get_directory_property(entries TESTS)
  set_property(TEST ${entries} APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=-*/memcached:*InRegistry.*")
  target_compile_definitions(meet_tests PRIVATE WITHOUT_MEMCACHED)
endif()
