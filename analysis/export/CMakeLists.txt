find_package(benchmark REQUIRED)

add_library(rdmabench_export STATIC csv.cpp google_benchmark.cpp origin.cpp prometheus.cpp words.cpp)
target_link_libraries(rdmabench_export PUBLIC rdmabench_common PRIVATE benchmark::benchmark)
