# The example's programs, and one that times them. benchmarks/llama_cpp.py builds it.
cmake_minimum_required(VERSION 3.18...3.31)
set(CMAKE_BUILD_TYPE_INIT Release)
project(race LANGUAGES C CXX)

add_subdirectory(../../examples/llama example)
add_executable(race race.cpp)
target_link_libraries(race PRIVATE fast_head)
