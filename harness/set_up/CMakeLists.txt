find_package(benchmark REQUIRED)

add_library(rdmabench_set_up STATIC timed_calls.cpp timing.cpp)
target_link_libraries(rdmabench_set_up PUBLIC rdmabench_verbs PRIVATE benchmark::benchmark)
