add_library(model_nic STATIC model_nic.cpp)
target_link_libraries(model_nic PUBLIC rdmabench_search rdmabench_registered)
target_compile_options(model_nic PRIVATE ${test_options})

# Only ci/search-accuracy needs it.
add_executable(search_on_model EXCLUDE_FROM_ALL search_on_model.cpp)
target_link_libraries(search_on_model PRIVATE model_nic)
target_compile_options(search_on_model PRIVATE ${test_options})
