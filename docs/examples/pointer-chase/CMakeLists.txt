cmake_minimum_required(VERSION 3.20)
project(pointer-chase LANGUAGES CXX)

find_package(rdmabench REQUIRED)
add_executable(pointer-chase pointer_chase.cpp)
target_link_libraries(pointer-chase PRIVATE rdmabench::rdmabench ibverbs)
