# The search core, which needs nothing but a C++17 compiler.
add_library(manyclass_core STATIC
  cascade.cpp
  draws.cpp
  encoders.cpp
  exhaustive.cpp
  lists.cpp
  matrices.cpp
  probabilities.cpp
  scorers.cpp
  sieve.cpp
  stages.cpp
  verifier.cpp
  kernels/dispatch.cpp
  kernels/portable.cpp)
target_compile_features(manyclass_core PUBLIC cxx_std_17)
target_include_directories(manyclass_core INTERFACE ..)
set_target_properties(manyclass_core PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# A product is fused with a sum only where the code says so: every processor then rounds alike.
if(NOT MSVC)
  target_compile_options(manyclass_core PUBLIC -ffp-contract=off -Wall -Wextra)
endif()

# GCC 12's vectoriser of straight code drops a rounding to float between two doubles.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_source_files_properties(kernels/portable.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
endif()

# The target's processors. CMAKE_SYSTEM_PROCESSOR is the host's in many a cross build.
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(processors ${CMAKE_OSX_ARCHITECTURES})
else()
  include(CheckCXXSourceCompiles)
  set(x86_64 "defined(__x86_64__) || defined(_M_X64) && !defined(_M_ARM64EC)")
  set(arm64 "defined(__aarch64__)")
  set(processors)
  foreach(processor x86_64 arm64)
    unset(targets_${processor} CACHE)  # the flags may have changed
    check_cxx_source_compiles("#if !(${${processor}})\n#error\n#endif\nint main() {}" targets_${processor})
    if(targets_${processor})
      set(processors ${processor})
    endif()
  endforeach()
endif()
list(LENGTH processors n_processors)

# Only these files see their instruction set, so the module loads on any processor.
function(add_kernels processor name)
  string(TOUPPER MANYCLASS_${name} macro)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${name}.cpp)
  set(only)
  if(n_processors GREATER 1)
    # A universal build compiles each file for every processor: the others must find it empty.
    set(only -Xarch_${processor})
    set(guarded ${CMAKE_CURRENT_BINARY_DIR}/${name}_${processor}.cpp)
    file(GENERATE OUTPUT ${guarded} CONTENT "#ifdef ${macro}\n#include \"${source}\"\n#endif\n")
    set(source ${guarded})
  endif()
  target_sources(manyclass_core PRIVATE ${source})
  foreach(option ${ARGN} -D${macro})
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${only} ${option})
  endforeach()
  set_property(SOURCE kernels/dispatch.cpp APPEND PROPERTY COMPILE_OPTIONS ${only} -D${macro})
endfunction()

foreach(processor ${processors})
  if(processor MATCHES "^x86_64" AND MSVC)
    add_kernels(${processor} avx2 /arch:AVX2)
    add_kernels(${processor} avx512bw /arch:AVX512)
    add_kernels(${processor} avx512 /arch:AVX512)
  elseif(processor MATCHES "^x86_64")
    add_kernels(${processor} avx2 -mavx2 -mfma)
    set(avx512 -mfma -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    # GCC 12 takes the undefined registers in its own AVX-512 header for mistakes.
    if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      list(APPEND avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
    endif()
    add_kernels(${processor} avx512bw ${avx512})
    add_kernels(${processor} avx512 ${avx512} -mavx512vnni)
    # Here only processors from before AVX2 run these, and fully unrolled they are half of the library.
    set_property(SOURCE kernels/portable.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
  elseif(processor MATCHES "^arm64" AND NOT MSVC)
    add_kernels(${processor} neon -march=armv8.2-a+dotprod)
  endif()
endforeach()
message(STATUS "Kernels: portable, and those for: ${processors}")
