# Programs that use the installed library, as a user's would. test_library.py builds them.
cmake_minimum_required(VERSION 3.18...3.31)
project(users LANGUAGES C)

find_package(manyclass 0.1 REQUIRED)
add_executable(predict ../../examples/predict.c)
add_executable(try_files try_files.c)
target_link_libraries(predict PRIVATE manyclass::manyclass)
target_link_libraries(try_files PRIVATE manyclass::manyclass)
