add_library(rdmabench_doctor STATIC access.cpp examination.cpp gpus.cpp idle_counters.cpp output.cpp path_check.cpp)
target_link_libraries(rdmabench_doctor PUBLIC rdmabench_run rdmabench_console)
