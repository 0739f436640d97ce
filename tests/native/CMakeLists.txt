# The core and its C++ test, with no Python in reach. test_core.py builds and runs it.
cmake_minimum_required(VERSION 3.18...3.31)
project(core_test LANGUAGES CXX)

add_subdirectory(../../native/core core)
add_executable(core_test core_test.cpp)
target_link_libraries(core_test PRIVATE manyclass_core)
