add_library(rdmabench_bulk STATIC
  chain_ports.cpp hop.cpp junction.cpp link.cpp pacer.cpp part_marks.cpp rdma_link.cpp series.cpp stream_ends.cpp
  stream_listener.cpp tcp_link.cpp)
target_link_libraries(rdmabench_bulk PUBLIC rdmabench_loops rdmabench_meet)
