require_module(numa numa 0)
require_module(hwloc hwloc 2.1)
require_module(re2 re2 0)

# The table of metrics lies in the Python package, so that every way of installing that takes it along.
set(metrics ${PROJECT_SOURCE_DIR}/plots/rdmabench_plots/metrics.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${metrics})
file(READ ${metrics} rows)
file(CONFIGURE OUTPUT metrics.inc CONTENT "R\"metrics(@rows@)metrics\"" @ONLY)

add_library(rdmabench_common STATIC
  byte_locks.cpp clock.cpp command_words.cpp counter_kinds.cpp cpu_load.cpp criteria.cpp descheduling.cpp
  descriptor.cpp error.cpp files.cpp histogram.cpp host.cpp
  host_list.cpp host_name.cpp host_probe.cpp interrupt.cpp journal.cpp json.cpp json_shape.cpp meminfo.cpp metrics.cpp nearest.cpp
  pattern.cpp pci_tree.cpp pcie_link.cpp point_filter.cpp
  quota.cpp range.cpp result.cpp result_file.cpp result_json.cpp result_reader.cpp statistics.cpp
  sysfs.cpp text.cpp topology.cpp units.cpp user_file.cpp)
target_include_directories(rdmabench_common PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rdmabench_common
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::hwloc PkgConfig::numa PkgConfig::re2 boost_headers)
target_compile_definitions(rdmabench_common PRIVATE RDMABENCH_VERSION="${PROJECT_VERSION}")
