# The program with one more transport, kind of memory and benchmark, each of which is one file.
add_executable(rdmabench-with-additions echo.cpp mistakes.cpp scrambled_memory.cpp unordered_transport.cpp
               ${PROJECT_SOURCE_DIR}/tools/cli/main.cpp)
target_link_libraries(rdmabench-with-additions PRIVATE rdmabench_cli rdmabench_registered)
target_compile_options(rdmabench-with-additions PRIVATE ${test_options})
# It must lie beside the simulated NIC's library.
set_target_properties(rdmabench-with-additions PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
