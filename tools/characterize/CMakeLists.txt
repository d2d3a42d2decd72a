add_library(rdmabench_characterize STATIC
  atomics_probe.cpp bandwidth_probe.cpp cache_probes.cpp cache_search.cpp ceilings.cpp characterize.cpp
  findings.cpp inline_probe.cpp instrument_bench.cpp lab.cpp latency_probe.cpp message_rate_probe.cpp
  numa_probe.cpp step_probe.cpp study.cpp summary.cpp sweep.cpp trial.cpp)
target_link_libraries(rdmabench_characterize PUBLIC rdmabench_curves rdmabench_run)
