# Under pip this builds the Python package's extension, and otherwise the C library.
cmake_minimum_required(VERSION 3.18...3.31)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version ${version})
set(CMAKE_BUILD_TYPE_INIT Release)
project(manyclass VERSION ${version} LANGUAGES CXX)

add_subdirectory(native/core)
if(SKBUILD)
  add_subdirectory(native/python)
else()
  add_subdirectory(native/library)
endif()
