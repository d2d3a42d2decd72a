pkg_check_modules(rdmacm REQUIRED IMPORTED_TARGET librdmacm)

add_library(rdmabench_verbs STATIC
  addressing.cpp choice.cpp counters.cpp domain.cpp endpoint.cpp gid.cpp gid_table.cpp handles.cpp port.cpp probe.cpp
  ethtool.cpp events.cpp locked_memory.cpp network.cpp path_merit.cpp port_claim.cpp qp_group.cpp rdma_cm.cpp region.cpp
  rights.cpp service_endpoint.cpp survey.cpp)
target_link_libraries(rdmabench_verbs PUBLIC rdmabench_plan PkgConfig::verbs PkgConfig::rdmacm)
