# Linked to the simulated NIC in place of libibverbs.
add_unit_tests(simnic_tests
  SOURCES abi_test.cpp dc_test.cpp dma_buf_test.cpp fast_paths_test.cpp fixture.cpp frozen_sender_test.cpp
          operations_test.cpp processes_test.cpp profile_test.cpp rules_test.cpp srd_test.cpp
          timing_test.cpp xrc_test.cpp
  LIBRARIES simnic)
target_compile_definitions(simnic_tests PRIVATE SIMNIC_LIBRARY="$<TARGET_FILE:simnic>")

# A program of its own, since rdma_cm keeps a context open, after which the profile cannot change.
add_unit_tests(simnic_cm_tests SOURCES connection_manager_test.cpp LIBRARIES simnic)
