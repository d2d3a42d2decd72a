# The built-in suites are compiled in, so that the program needs no files beside it.
file(GLOB suites CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/benchmarks/suites/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${suites})
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  file(READ ${suite} text)
  string(APPEND entries "{\"${name}\", R\"suite(${text})suite\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_suites.inc CONTENT "@entries@" @ONLY)

add_folder(plan STATIC rdmabench_verbs)
target_include_directories(rdmabench_plan PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
