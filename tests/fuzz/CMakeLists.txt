add_library(fuzz_targets STATIC messages.cpp user_input.cpp)
target_link_libraries(fuzz_targets PUBLIC rdmabench_sweep rdmabench_import)

if(RDMABENCH_FUZZ)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets rdmabench_registered)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE ${test_options})
  # With fuzzer.cpp, so that every build compiles it.
  add_unit_tests(fuzz_seed_tests SOURCES fuzzer.cpp seeds_test.cpp LIBRARIES fuzz_targets rdmabench_registered)
  target_compile_definitions(fuzz_seed_tests PRIVATE SEEDS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
endif()
