add_library(rdmabench_fleet STATIC
  findings.cpp findings_json.cpp fleet.cpp ports.cpp rail_load.cpp round_meter.cpp summary.cpp verdict.cpp)
target_link_libraries(rdmabench_fleet PUBLIC rdmabench_sweep rdmabench_suspects)
