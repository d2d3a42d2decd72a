pkg_check_modules(numa REQUIRED IMPORTED_TARGET numa)

add_library(rdmabench_common STATIC
  buffer.cpp byte_locks.cpp clock.cpp command_words.cpp counter_kinds.cpp cpu_load.cpp criteria.cpp descheduling.cpp
  descriptor.cpp error.cpp files.cpp histogram.cpp host.cpp
  host_list.cpp host_name.cpp interrupt.cpp journal.cpp json.cpp json_shape.cpp pattern.cpp pcie_link.cpp point_filter.cpp
  range.cpp ration.cpp result.cpp result_file.cpp result_json.cpp result_reader.cpp statistics.cpp
  sysfs.cpp text.cpp topology.cpp units.cpp user_file.cpp)
target_link_libraries(rdmabench_common
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::numa boost_headers)
target_compile_definitions(rdmabench_common PRIVATE RDMABENCH_VERSION="${PROJECT_VERSION}")
