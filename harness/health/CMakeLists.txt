add_library(rdmabench_health STATIC counter_checks.cpp host_checks.cpp port_checks.cpp symptom.cpp)
target_link_libraries(rdmabench_health PUBLIC rdmabench_verbs)
