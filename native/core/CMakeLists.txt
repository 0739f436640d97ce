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

# Only these files see their instruction set, so the module loads on any processor.
function(add_kernels name)
  target_sources(manyclass_core PRIVATE kernels/${name}.cpp)
  set_source_files_properties(kernels/${name}.cpp PROPERTIES COMPILE_OPTIONS "${ARGN}")
  string(TOUPPER ${name} macro)
  target_compile_definitions(manyclass_core PRIVATE MANYCLASS_${macro})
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
  # Here only processors from before AVX2 run these, and fully unrolled they are half of the library.
  set_property(SOURCE kernels/portable.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64" AND NOT MSVC)
  add_kernels(neon -march=armv8.2-a+dotprod)
endif()
