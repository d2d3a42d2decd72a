require_module(xxhash libxxhash 0.8)

add_library(rdmabench_copy STATIC
  agent.cpp checksum.cpp client.cpp copy_result.cpp label.cpp outbox.cpp partial_file.cpp root.cpp sources.cpp
  store.cpp streams.cpp terms.cpp)
target_link_libraries(rdmabench_copy PUBLIC rdmabench_run rdmabench_console PRIVATE PkgConfig::xxhash)

include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_cxx_symbol_exists(XXH3_128bits_update_dispatch xxh_x86dispatch.h xxhash_dispatches)
target_compile_definitions(rdmabench_copy PRIVATE $<$<BOOL:${xxhash_dispatches}>:RDMABENCH_XXH_DISPATCH>)
