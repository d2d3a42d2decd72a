add_library(rdmabench_compare STATIC
  caveats.cpp change.cpp comparison.cpp defaults.cpp error_counters.cpp history.cpp host_speed.cpp json_output.cpp
  judged_metrics.cpp junit_output.cpp launch_noise.cpp limits.cpp markdown_output.cpp outliers.cpp replicates.cpp
  retry.cpp rules.cpp set_up.cpp side.cpp text_output.cpp verdicts.cpp wording.cpp)
target_link_libraries(rdmabench_compare PUBLIC rdmabench_suspects)
