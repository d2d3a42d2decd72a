add_library(rdmabench_plan STATIC
  arrival_samples.cpp axes.cpp axis.cpp benchmark.cpp doubts.cpp fitting.cpp params.cpp plan.cpp
  resolve.cpp resolve_ring.cpp resolve_service.cpp ring_plan.cpp service.cpp window.cpp workload.cpp)
target_link_libraries(rdmabench_plan PUBLIC rdmabench_common)
