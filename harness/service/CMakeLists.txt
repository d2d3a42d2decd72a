add_library(rdmabench_service STATIC
  atomics.cpp clients.cpp exchange.cpp fan.cpp function.cpp inlets.cpp outlets.cpp part.cpp server.cpp shipping.cpp)
target_link_libraries(rdmabench_service PUBLIC rdmabench_loops)
