# Stand-ins for the vendors' libraries, under the vendors' names. LD_LIBRARY_PATH=build/gpus chooses them.
function(add_stand_in name file)
  add_library(stand-in-${name} SHARED ${ARGN})
  string(REGEX MATCH "^lib([^.]+)(.+)" parts ${file})
  set_target_properties(stand-in-${name} PROPERTIES OUTPUT_NAME ${CMAKE_MATCH_1} SUFFIX ${CMAKE_MATCH_2}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/gpus CXX_VISIBILITY_PRESET default)
  # The emulated card calls them from its signal handler, and for as long as the process lives.
  target_compile_options(stand-in-${name} PRIVATE ${test_options} -fno-sanitize=all)
  target_link_options(stand-in-${name} PRIVATE -fno-sanitize=all -Wl,-z,nodelete)
endfunction()

add_stand_in(driver libstand-in-gpus.so allocation.cpp gpu.cpp lending.cpp settings.cpp)
target_link_libraries(stand-in-driver PUBLIC fmt::fmt ${CMAKE_DL_LIBS})
add_stand_in(cuda libcuda.so.1 cuda.cpp)
add_stand_in(hip libamdhip64.so.6 hip.cpp)
add_stand_in(hsa libhsa-runtime64.so.1 hsa.cpp)
foreach(name cuda hip hsa)
  target_link_libraries(stand-in-${name} PRIVATE stand-in-driver)
endforeach()
