add_library(rdmabench_loops STATIC
  batch.cpp calls.cpp ceiling.cpp credits.cpp faults.cpp loops.cpp open.cpp payload.cpp ping_pong.cpp
  receive_queue.cpp schedule.cpp send_queue.cpp station.cpp stream.cpp watch.cpp)
target_link_libraries(rdmabench_loops PUBLIC rdmabench_verbs)
