# The whole program once more, for users' own benchmarks. It exports two functions.
add_library(rdmabench_library SHARED extension.cpp)
set_target_properties(rdmabench_library PROPERTIES OUTPUT_NAME rdmabench EXPORT_NAME rdmabench SOVERSION 1)
target_link_libraries(rdmabench_library PRIVATE rdmabench_cli rdmabench_registered)
target_include_directories(rdmabench_library INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(rdmabench_library INTERFACE cxx_std_20)

# Built here too, so that the compiler's warnings and the linter see it.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/examples/*/*.cpp)
add_library(rdmabench_example OBJECT ${examples})
target_link_libraries(rdmabench_example PRIVATE PkgConfig::verbs)
set_target_properties(rdmabench_example PROPERTIES UNITY_BUILD OFF)
