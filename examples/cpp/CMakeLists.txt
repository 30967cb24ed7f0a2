# A project of its own, built against an installed Tenon: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.21)
project(tenon_example LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

find_package(tenon 0.1 CONFIG REQUIRED)

add_library(kernel MODULE kernel.cc)
set_target_properties(kernel PROPERTIES PREFIX "")
target_link_libraries(kernel PRIVATE tenon::tenon)

add_executable(host host.cc)
target_link_libraries(host PRIVATE tenon::tenon)
