# An object library, because nothing refers to a benchmark: it registers itself.
add_folder(benchmarks OBJECT rdmabench_run)

# Whatever links this gets every benchmark, kernel, transport and kind of memory.
add_library(rdmabench_registered INTERFACE)
foreach(part benchmarks kernels transport memory)
  target_sources(rdmabench_registered INTERFACE $<TARGET_OBJECTS:rdmabench_${part}>)
  target_link_libraries(rdmabench_registered INTERFACE rdmabench_${part})
endforeach()
