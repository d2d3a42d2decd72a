add_library(rdmabench_import STATIC
  command.cpp import.cpp json_log.cpp log.cpp naming.cpp notes.cpp overlap.cpp plain_lines.cpp row_values.cpp
  settings.cpp table.cpp text_log.cpp)
target_link_libraries(rdmabench_import PUBLIC rdmabench_perftest_options)
