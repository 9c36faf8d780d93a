# cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.16)
project(GabbroExample C)

find_package(Gabbro 0.1 REQUIRED)

add_executable(factor factor.c)
target_link_libraries(factor PRIVATE Gabbro::gabbro m)
