cmake_minimum_required(VERSION 3.20)
project(own-benchmark LANGUAGES CXX)

find_package(rdmabench REQUIRED)
add_executable(own-benchmark own_benchmark.cpp)
target_link_libraries(own-benchmark PRIVATE rdmabench::rdmabench)
