# cmake -S . -B build -DCMAKE_PREFIX_PATH="LLAMA_PREFIX;MANYCLASS_PREFIX" && cmake --build build
cmake_minimum_required(VERSION 3.18...3.31)
set(CMAKE_BUILD_TYPE_INIT Release)
project(llama_with_manyclass LANGUAGES C CXX)

find_package(llama REQUIRED)
find_package(manyclass 0.2 REQUIRED)

add_library(fast_head INTERFACE)
target_include_directories(fast_head INTERFACE .)
target_compile_features(fast_head INTERFACE cxx_std_17)
# The newest llama.cpp has a successor to llama_decode, which older ones lack.
target_compile_options(fast_head INTERFACE -Wno-deprecated-declarations)
target_link_libraries(fast_head INTERFACE llama manyclass::manyclass)

foreach(program generate record)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE fast_head)
endforeach()
