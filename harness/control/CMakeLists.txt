require_module(sodium libsodium 0)

add_library(rdmabench_control STATIC
  address.cpp advertiser.cpp backend.cpp connection.cpp greeting.cpp invitation.cpp meet.cpp membership.cpp
  memory_backend.cpp poll_pause.cpp registry_backend.cpp registry_claim.cpp registry_client.cpp registry_keys.cpp
  registry_listener.cpp registry_stats.cpp secret_key.cpp session.cpp silence.cpp sockets.cpp step_record.cpp
  tcp_backend.cpp tcp_client.cpp tcp_listener.cpp time_cap.cpp token.cpp watchdog.cpp wire.cpp)
target_link_libraries(rdmabench_control PUBLIC rdmabench_common PRIVATE PkgConfig::sodium)

option(RDMABENCH_MEMCACHED "Meet through memcached, with libmemcached" ON)
add_library(rdmabench_no_registry OBJECT registry_left_out.cpp)
target_link_libraries(rdmabench_no_registry PRIVATE rdmabench_common)
if(RDMABENCH_MEMCACHED)
  require_module(memcached libmemcached 0 "-DRDMABENCH_MEMCACHED=OFF builds without it.")
  target_sources(rdmabench_control PRIVATE registry.cpp)
  target_link_libraries(rdmabench_control PRIVATE PkgConfig::memcached)
else()
  target_link_libraries(rdmabench_control PRIVATE rdmabench_no_registry)
endif()
