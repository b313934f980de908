cmake_minimum_required(VERSION 3.16)
project(CustomOp CXX)

find_package(Sluice REQUIRED)

add_executable(moving_average moving_average.cc)
target_compile_options(moving_average PRIVATE -g1)
target_link_libraries(moving_average PRIVATE Sluice::sluice)
