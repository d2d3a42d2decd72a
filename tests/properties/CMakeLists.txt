find_library(RAPIDCHECK rapidcheck REQUIRED)

add_unit_tests(property_tests
  SOURCES histogram_test.cpp range_test.cpp round_trip_test.cpp window_test.cpp
  LIBRARIES rdmabench_verbs ${RAPIDCHECK})
# Run by hand it draws a new seed each time, and prints it.
set_tests_properties(property_tests PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")
