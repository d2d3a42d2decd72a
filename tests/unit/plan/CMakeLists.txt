add_unit_tests(plan_tests
  SOURCES application_test.cpp mix_test.cpp plan_test.cpp queue_apis_test.cpp resolve_test.cpp
  LIBRARIES rdmabench_plan rdmabench_registered)
