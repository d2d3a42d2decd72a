# The whole program once more, for users' own benchmarks. It exports one function.
add_library(rdmabench_library SHARED extension.cpp)
set_target_properties(rdmabench_library PROPERTIES OUTPUT_NAME rdmabench EXPORT_NAME rdmabench SOVERSION 1)
target_link_libraries(rdmabench_library PRIVATE rdmabench_cli rdmabench_benchmarks)
target_include_directories(rdmabench_library INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(rdmabench_library INTERFACE cxx_std_20)

# Built here too, so that the compiler's warnings and the linter see it.
add_library(rdmabench_example OBJECT ${PROJECT_SOURCE_DIR}/docs/examples/own-benchmark/own_benchmark.cpp)
