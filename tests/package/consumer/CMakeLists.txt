cmake_minimum_required(VERSION 3.16)
project(Consumer CXX)

find_package(Sluice 0.1 REQUIRED)

add_executable(fit fit.cc)
target_include_directories(fit PRIVATE .)
target_compile_options(fit PRIVATE -g1 -Wall -Wextra -Werror)
target_link_libraries(fit PRIVATE Sluice::sluice)
