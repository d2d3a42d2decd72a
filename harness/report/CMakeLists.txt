add_library(rdmabench_report STATIC console.cpp heading.cpp labels.cpp progress_bar.cpp skipped.cpp table.cpp)
target_link_libraries(rdmabench_report PUBLIC rdmabench_plan)
