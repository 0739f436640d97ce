# libmanyclass: the C interface, for programs without Python.
find_package(nlohmann_json 3.7 QUIET)
if(NOT nlohmann_json_FOUND)
  message(FATAL_ERROR "libmanyclass is built with nlohmann/json. Install it: nlohmann-json3-dev on "
    "Debian and Ubuntu, nlohmann-json in Homebrew and vcpkg, or nlohmann_json in conda.")
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(manyclass SHARED
  file.cpp host.cpp interface.cpp labels.cpp model.cpp probabilities.cpp screens.cpp weights.cpp)
target_link_libraries(manyclass PRIVATE manyclass_core nlohmann_json::nlohmann_json)
target_compile_definitions(manyclass PRIVATE MANYCLASS_BUILDING)
target_include_directories(manyclass INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/native> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(manyclass PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION 0 PUBLIC_HEADER ../manyclass.h
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# The reader runs once, so it is built for size. The core is not.
if(NOT MSVC)
  set_source_files_properties(file.cpp labels.cpp screens.cpp weights.cpp PROPERTIES COMPILE_OPTIONS -Os)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/manyclass)
install(TARGETS manyclass EXPORT manyclassConfig)
install(EXPORT manyclassConfig NAMESPACE manyclass:: DESTINATION ${package})
write_basic_package_version_file(manyclassConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manyclassConfigVersion.cmake DESTINATION ${package})

# Paths are relative to the file itself, since the prefix may be chosen only at installation.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(manyclass.pc.in manyclass.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/manyclass.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
