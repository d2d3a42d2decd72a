find_package(benchmark REQUIRED)

file(GLOB_RECURSE declarations *.cpp)
set(loops ${declarations})
set(named "benchmarks/([a-z_]+|.*/(atomics|function_shipping|relay|rpc|sequencer|setup_cost|stream|ud_fanin|ud_fanout))\\.cpp$")
list(FILTER declarations INCLUDE REGEX ${named})
list(FILTER loops EXCLUDE REGEX ${named})
# An object library, because nothing refers to a benchmark: it registers itself.
add_library(rdmabench_benchmarks OBJECT ${declarations})
target_link_libraries(rdmabench_benchmarks PUBLIC rdmabench_plan)
add_library(rdmabench_loops STATIC ${loops})
target_link_libraries(rdmabench_loops PUBLIC rdmabench_run PRIVATE benchmark::benchmark)
