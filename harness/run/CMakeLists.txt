add_library(rdmabench_run STATIC
  check_run.cpp cpu_claims.cpp flows.cpp instrument.cpp job_thread.cpp messages.cpp overhead.cpp pair_worker.cpp
  path_trial.cpp patterns.cpp placement.cpp rank.cpp ring_tally.cpp ring_worker.cpp service_worker.cpp
  set_up_worker.cpp step.cpp symptoms.cpp tally.cpp team.cpp worker.cpp)
target_link_libraries(rdmabench_run PUBLIC rdmabench_health rdmabench_bulk rdmabench_service rdmabench_set_up rdmabench_meet)
