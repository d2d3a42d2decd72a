add_library(rdmabench_suspects STATIC
  bounds.cpp by_node.cpp damage.cpp node.cpp outliers.cpp pairing.cpp rail_trial.cpp rails.cpp scan.cpp selection.cpp
  uniformity.cpp)
target_link_libraries(rdmabench_suspects PUBLIC rdmabench_common)
