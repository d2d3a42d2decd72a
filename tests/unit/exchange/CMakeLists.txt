add_unit_tests(exchange_tests
  SOURCES export_test.cpp google_benchmark_test.cpp perftest_layouts_test.cpp perftest_pastes_test.cpp reader_test.cpp
    redactor_test.cpp
  LIBRARIES rdmabench_export rdmabench_import)
target_compile_definitions(exchange_tests PRIVATE FORMATS_FOLDER="${PROJECT_SOURCE_DIR}/tests/formats")
