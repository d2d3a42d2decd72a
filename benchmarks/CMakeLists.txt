# An object library, because nothing refers to a benchmark: it registers itself.
add_library(rdmabench_benchmarks OBJECT
  atomics.cpp bandwidth.cpp fleet.cpp function_shipping.cpp inline.cpp interference.cpp latency.cpp load_latency.cpp
  mr_scaling.cpp numa_loopback.cpp patterns.cpp postlist.cpp postlist_latency.cpp qp_scaling.cpp relay.cpp rpc.cpp
  scatter_gather.cpp sequencer.cpp setup_cost.cpp stream.cpp ud_fanin.cpp ud_fanout.cpp unsignaled.cpp)
target_link_libraries(rdmabench_benchmarks PUBLIC rdmabench_plan)
