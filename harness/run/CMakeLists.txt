add_library(rdmabench_run STATIC
  flows.cpp instrument.cpp job_thread.cpp messages.cpp overhead.cpp pair_worker.cpp patterns.cpp placement.cpp
  rank.cpp ring_tally.cpp ring_worker.cpp service_worker.cpp set_up_worker.cpp step.cpp symptoms.cpp tally.cpp
  team.cpp worker.cpp)
target_link_libraries(rdmabench_run PUBLIC rdmabench_health rdmabench_bulk rdmabench_service rdmabench_set_up rdmabench_meet)
