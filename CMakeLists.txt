cmake_minimum_required(VERSION 3.18...3.31)
project(manyclass LANGUAGES CXX)

add_subdirectory(native/core)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE
  native/python/module.cpp
  native/python/search.cpp
  native/train/binary.cpp
  native/train/crammer_singer.cpp
  native/train/trainer.cpp
  native/vision/llc.cpp
  native/vision/sift.cpp)
target_link_libraries(_native PRIVATE manyclass_core)

install(TARGETS _native LIBRARY DESTINATION manyclass)
