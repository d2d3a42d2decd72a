add_library(rdmabench_compare STATIC
  caveats.cpp change.cpp comparison.cpp defaults.cpp error_counters.cpp json_output.cpp junit_output.cpp limits.cpp
  markdown_output.cpp retry.cpp rules.cpp set_up.cpp side.cpp text_output.cpp wording.cpp)
target_link_libraries(rdmabench_compare PUBLIC rdmabench_scan)
