require_package(CLI11 2.1)

add_library(rdmabench_cli STATIC
  benchmark_help.cpp calibrate.cpp cap_flags.cpp characterize.cpp cluster.cpp cluster_flags.cpp compare.cpp compare_figure.cpp copy.cpp
  device_flags.cpp doctor.cpp end_flags.cpp exchange_flags.cpp export.cpp flags.cpp import.cpp known_answers.cpp
  list.cpp perftest.cpp perftest_flags.cpp plot.cpp process.cpp program.cpp python.cpp recover.cpp report.cpp run.cpp
  run_flags.cpp search.cpp serve.cpp simulator.cpp stream_flags.cpp token_flags.cpp with_sim.cpp)
target_link_libraries(rdmabench_cli PUBLIC
  rdmabench_fleet rdmabench_node rdmabench_launch rdmabench_perftest
  rdmabench_sweep rdmabench_characterize rdmabench_search rdmabench_compare rdmabench_import rdmabench_export
  rdmabench_copy rdmabench_doctor CLI11::CLI11 ${CMAKE_DL_LIBS})

add_executable(rdmabench main.cpp)
target_link_libraries(rdmabench PRIVATE rdmabench_cli rdmabench_registered)
add_dependencies(rdmabench simnic)

file(CREATE_LINK ${PROJECT_SOURCE_DIR}/plots ${PROJECT_BINARY_DIR}/python SYMBOLIC)
