# 'import' reads the table of flags too, and needs none of the harness.
add_library(rdmabench_perftest_options STATIC options.cpp)
target_link_libraries(rdmabench_perftest_options PUBLIC rdmabench_common)

add_library(rdmabench_perftest STATIC
  admission.cpp banner.cpp client.cpp cm_watch.cpp command_line.cpp end.cpp environment.cpp ports.cpp printer.cpp
  program.cpp row.cpp server.cpp translation.cpp wording.cpp)
target_link_libraries(rdmabench_perftest PUBLIC rdmabench_import rdmabench_sweep)

# The links have a folder of their own, so that they shadow perftest only on a PATH that names it.
set(links ${CMAKE_CURRENT_BINARY_DIR}/links)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/perftest ${links})
foreach(verb write read send atomic)
  foreach(name ib_${verb}_bw ib_${verb}_lat)
    file(CREATE_LINK ../rdmabench ${PROJECT_BINARY_DIR}/perftest/${name} SYMBOLIC)
    file(CREATE_LINK ../../../bin/rdmabench ${links}/${name} SYMBOLIC)
  endforeach()
endforeach()
install(DIRECTORY ${links}/ DESTINATION lib/rdmabench/perftest)
