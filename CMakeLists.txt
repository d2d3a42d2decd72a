cmake_minimum_required(VERSION 3.20)
project(rdmabench VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(RDMABENCH_TESTS "Build the unit tests" OFF)
option(RDMABENCH_FUZZ "Build the libFuzzer program; ci/fuzz gives the flags that it needs" OFF)
option(RDMABENCH_WERROR "Treat compiler warnings as errors" OFF)

# Most of a file's compile time is the standard headers', so files are compiled in batches. Names must therefore
# be unique within a folder, in unnamed namespaces too.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each target's sources in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 40 CACHE STRING "Sources in a batch")

# The same objects make the program and its library. Hidden symbols keep their calls direct.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# For libraries outside the system's folders, such as conda's or a cluster's MPI.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Designated initializers leave the other members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${RDMABENCH_WERROR}>:-Werror>)
# Clang 19 warns of a deprecated call inside libstdc++ 12's own stable_sort. GCC still reports any of ours.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)

include(ci/packaging/requirements.cmake)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  require_version(GCC 11 TRUE ${CMAKE_CXX_COMPILER_VERSION} "CXX names another compiler, in an empty build folder.")
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
require_package(fmt 8.1)
require_package(nlohmann_json 3.10)
# abi/ declares what later releases added.
require_module(verbs libibverbs 1.8 "That version is rdma-core 28's.")
require_module(rdmacm librdmacm 0)
# Only headers are needed. Newer CMake has no FindBoost, and conda-forge's headers come with no CMake package.
find_path(BOOST_HEADERS boost/math/distributions/students_t.hpp)
require_version(Boost.Math 0 "${BOOST_HEADERS}" "")
add_library(boost_headers INTERFACE IMPORTED)
target_include_directories(boost_headers INTERFACE ${BOOST_HEADERS})

# A library of all the sources in this folder and below, so that a new file needs no line in a list.
function(add_folder name type)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(rdmabench_${name} ${type} ${sources})
  target_link_libraries(rdmabench_${name} PUBLIC ${ARGN})
endfunction()

# Ninja starts the batches in this order, so the slowest come first.
add_subdirectory(common)
add_subdirectory(tools)
add_subdirectory(simnic)
add_subdirectory(harness)
add_subdirectory(benchmarks)
add_subdirectory(ci/packaging)

# No timed window runs these, and at -Og they compile in half the time. A precompiled header saves a third more, but
# not in builds with tests: it would hide missing includes, and neither ccache nor clang-tidy could use it.
set(cold_options $<$<CONFIG:Release>:-Og>)
if(NOT RDMABENCH_TESTS)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(precompiled PRIVATE fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)
  target_compile_options(precompiled PRIVATE ${cold_options})
  target_precompile_headers(precompiled PRIVATE <algorithm> <filesystem> <fmt/ranges.h> <functional> <mutex> <random>
                            <ranges> <set> <thread> common/json.hpp common/result.hpp)
endif()
foreach(part characterize cli compare console control curves doctor export fleet health import launch node perftest
             plan search suspects sweep)
  target_compile_options(rdmabench_${part} PRIVATE ${cold_options})
  if(TARGET precompiled)
    target_precompile_headers(rdmabench_${part} REUSE_FROM precompiled)
  endif()
endforeach()

if(RDMABENCH_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  add_subdirectory(tests)
endif()
