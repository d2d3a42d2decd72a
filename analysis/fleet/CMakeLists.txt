add_library(rdmabench_scan STATIC
  by_node.cpp node.cpp outliers.cpp pairing.cpp scan.cpp selection.cpp uniformity.cpp)
target_link_libraries(rdmabench_scan PUBLIC rdmabench_common)
