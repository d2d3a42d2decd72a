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
# It must hide a real ROCm 7 as well, which would be tried first.
add_custom_command(TARGET stand-in-hip POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libamdhip64.so.6 ${PROJECT_BINARY_DIR}/gpus/libamdhip64.so.7)

# Each of the vendors' headers that is installed, and new enough to have NEEDED, is compared with the declarations in
# harness/memory/. ctest lists the others as skipped.
add_executable(gpu_header_tests headers_test.cpp)
target_link_libraries(gpu_header_tests PRIVATE GTest::gmock GTest::gtest_main)
target_compile_options(gpu_header_tests PRIVATE ${test_options})
target_compile_definitions(gpu_header_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
set(cache $ENV{XDG_CACHE_HOME})
if(NOT cache)
  set(cache $ENV{HOME}/.cache)
endif()

function(check_vendor_header name header needed advice)
  add_test(NAME gpu_header_${name} COMMAND gpu_header_tests --gtest_filter=VendorHeader.${name})
  set_tests_properties(gpu_header_${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED TIMEOUT ${unit_test_seconds})
  foreach(prefix ${ARGN} /usr)
    if(EXISTS ${prefix}/include/${header})
      file(STRINGS ${prefix}/include/${header} found REGEX ${needed} LIMIT_COUNT 1)
      if(found)
        string(TOUPPER ${name} upper)
        target_compile_definitions(gpu_header_tests PRIVATE HAS_${upper}_HEADER)
        target_include_directories(gpu_header_tests SYSTEM PRIVATE ${prefix}/include)
        return()
      endif()
    endif()
  endforeach()
  message(NOTICE "NOT checked: the declarations against ${header}. ${advice}, and run CMake again.")
endfunction()

check_vendor_header(Cuda cuda.h DMA_BUF_MAPPING_TYPE_PCIE "Install CUDA's toolkit, 12.8 or later"
                    $ENV{CUDA_HOME} /usr/local/cuda)
check_vendor_header(Hip hip/hip_runtime_api.h hipMalloc "Run 'ci/install cards'"
                    $ENV{ROCM_PATH} /opt/rocm ${cache}/rdmabench/hip-headers)
check_vendor_header(Hsa hsa/hsa_ext_amd.h portable_export_dmabuf "Run 'ci/install cards'"
                    $ENV{ROCM_PATH} /opt/rocm ${cache}/rdmabench/hsa-headers)
