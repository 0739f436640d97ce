cmake_minimum_required(VERSION 3.18...3.31)
project(manyclass LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE
  native/bindings.cpp
  native/descent/binary.cpp
  native/descent/bindings.cpp
  native/descent/crammer_singer.cpp
  native/exhaustive.cpp
  native/llc.cpp
  native/scorers.cpp
  native/search.cpp
  native/search_bindings.cpp
  native/sift.cpp
  native/kernels/dispatch.cpp
  native/kernels/portable.cpp)

# A product is fused with a sum only where the code says so: every processor then rounds alike.
if(NOT MSVC)
  target_compile_options(_native PRIVATE -ffp-contract=off -Wall -Wextra)
endif()

# Only these files see their instruction set, so the module loads on any processor.
function(add_kernels name)
  target_sources(_native PRIVATE native/kernels/${name}.cpp)
  set_source_files_properties(native/kernels/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  string(TOUPPER ${name} macro)
  target_compile_definitions(_native PRIVATE MANYCLASS_${macro})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND MSVC)
  add_kernels(avx2 /arch:AVX2)
  add_kernels(avx512bw /arch:AVX512)
  add_kernels(avx512 /arch:AVX512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma)
  # GCC 12 takes the undefined registers in its own AVX-512 header for mistakes.
  set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_kernels(avx512bw ${avx512})
  add_kernels(avx512 ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND NOT MSVC)
  add_kernels(neon -march=armv8.2-a+dotprod)
endif()

install(TARGETS _native LIBRARY DESTINATION manyclass)
