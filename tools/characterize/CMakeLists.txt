add_library(rdmabench_characterize STATIC
  atomics_experiment.cpp bandwidth_experiment.cpp cache_experiments.cpp cache_search.cpp ceilings.cpp characterize.cpp
  device_measurer.cpp direct_peak.cpp findings.cpp inline_experiment.cpp latency_experiment.cpp
  message_rate_experiment.cpp mtu_experiment.cpp numa_experiment.cpp scheduler.cpp step_experiment.cpp study.cpp summary.cpp sweep.cpp
  time_limit.cpp trial.cpp verb_sizes_experiment.cpp)
target_link_libraries(rdmabench_characterize PUBLIC rdmabench_curves rdmabench_run)
