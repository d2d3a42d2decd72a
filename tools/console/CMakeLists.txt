add_library(rdmabench_console STATIC console.cpp heading.cpp labels.cpp progress_bar.cpp share_matrix.cpp row_notes.cpp skipped.cpp table.cpp)
target_link_libraries(rdmabench_console PUBLIC rdmabench_plan)
