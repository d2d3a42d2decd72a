# The simulated NIC: a library that stands in for libibverbs and librdmacm through LD_PRELOAD.
add_library(simnic SHARED
  anomaly.cpp anomaly_watch.cpp
  buffers.cpp builtin_profiles.cpp channel.cpp completion_queue.cpp connection_manager.cpp context.cpp
  counters.cpp dc.cpp delivery.cpp domains.cpp driven_clock.cpp extended_polling.cpp flow.cpp ip_addresses.cpp
  nic.cpp node.cpp null_path.cpp path.cpp post_checks.cpp
  profile.cpp profile_keys.cpp qp_states.cpp queries.cpp queue_pair.cpp receive_queue.cpp scheduler.cpp send_queue.cpp
  server.cpp server_memory.cpp server_sysfs.cpp shared_mutex.cpp srd.cpp tables.cpp unsupported.cpp wr_api.cpp
  xrc.cpp)
set_target_properties(simnic PROPERTIES
  OUTPUT_NAME rdmabench-simnic
  CXX_VISIBILITY_PRESET default
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(simnic PRIVATE ${verbs_INCLUDE_DIRS} ${rdmacm_INCLUDE_DIRS})
# verbs.h itself casts between ibv_cq and ibv_cq_ex.
target_compile_options(simnic PRIVATE -fno-strict-aliasing -fno-semantic-interposition)
target_link_libraries(simnic PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
target_link_options(simnic PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions)
