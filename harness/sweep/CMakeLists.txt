# The built-in suites are compiled in, so that the program needs no files beside it.
file(GLOB suites CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/suites/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suites})
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  file(READ ${suite} text)
  string(APPEND entries "{\"${name}\", R\"suite(${text})suite\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_suites.inc CONTENT "@entries@" @ONLY)

add_library(rdmabench_sweep STATIC
  dry_run.cpp extra_rounds.cpp extra_time.cpp json_node.cpp like.cpp record.cpp resume.cpp runner.cpp schedule.cpp suite.cpp
  suite_criteria.cpp suite_file.cpp sweep_plan.cpp)
target_include_directories(rdmabench_sweep PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rdmabench_sweep PUBLIC rdmabench_run rdmabench_report)
