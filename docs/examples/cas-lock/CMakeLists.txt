cmake_minimum_required(VERSION 3.20)
project(cas-lock LANGUAGES CXX)

find_package(rdmabench REQUIRED)
add_executable(cas-lock cas_lock.cpp)
target_link_libraries(cas-lock PRIVATE rdmabench::rdmabench ibverbs)
