require_package(benchmark 1.6)

add_library(rdmabench_export STATIC
  csv.cpp exported_file.cpp google_benchmark.cpp origin.cpp prometheus.cpp scan_summary.cpp words.cpp)
target_link_libraries(rdmabench_export PUBLIC rdmabench_common PRIVATE rdmabench_suspects benchmark::benchmark)
