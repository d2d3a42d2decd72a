add_library(model_nic STATIC model_nic.cpp)
target_link_libraries(model_nic PUBLIC rdmabench_search rdmabench_registered)
target_compile_options(model_nic PRIVATE ${test_options})

add_unit_tests(search_tests SOURCES judge_test.cpp search_test.cpp LIBRARIES model_nic)

# Only ci/search-accuracy needs it.
add_executable(search_on_model EXCLUDE_FROM_ALL search_on_model.cpp)
target_link_libraries(search_on_model PRIVATE model_nic)
target_compile_options(search_on_model PRIVATE ${test_options})
