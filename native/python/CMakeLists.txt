# The extension module.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NOMINSIZE NOSTRIP  # so that a profile names its functions
  module.cpp
  search.cpp
  ../text/ngrams.cpp
  ../train/binary.cpp
  ../train/crammer_singer.cpp
  ../train/pruned.cpp
  ../train/trainer.cpp
  ../vision/llc.cpp
  ../vision/sift.cpp)
target_link_libraries(_native PRIVATE manyclass_core)

install(TARGETS _native LIBRARY DESTINATION manyclass)
