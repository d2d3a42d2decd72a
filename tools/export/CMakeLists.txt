require_package(benchmark 1.6)
require_module(re2 re2 0)

add_library(rdmabench_export STATIC
  address_stand_ins.cpp csv.cpp exported_file.cpp folder_stand_ins.cpp google_benchmark.cpp name_stand_ins.cpp origin.cpp
  prometheus.cpp redacted_files.cpp redactor.cpp scan_summary.cpp words.cpp)
target_link_libraries(rdmabench_export PUBLIC rdmabench_common PRIVATE rdmabench_suspects benchmark::benchmark PkgConfig::re2)
