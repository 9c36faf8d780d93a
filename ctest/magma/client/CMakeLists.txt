# A project that knows only MAGMA, and searches for it as SUNDIALS, MFEM and DCA++ do.
cmake_minimum_required(VERSION 3.20)
project(MagmaClient CXX)

find_path(MAGMA_INCLUDE_DIR magma_v2.h PATHS ${MAGMA_DIR}/include NO_DEFAULT_PATH REQUIRED)
find_library(MAGMA_LIBRARY magma PATHS ${MAGMA_DIR}/lib NO_DEFAULT_PATH REQUIRED)
find_library(MAGMA_SPARSE_LIBRARY magma_sparse PATHS ${MAGMA_DIR}/lib NO_DEFAULT_PATH REQUIRED)

# SUNDIALS needs a version of three digits, and passes the other flags of `Libs:` on unexpanded.
set(package ${MAGMA_DIR}/lib/pkgconfig/magma.pc)
file(STRINGS ${package} version REGEX "Version: [0-9]\\.[0-9]\\.[0-9]")
file(STRINGS ${package} libraries REGEX "Libs:")
if(NOT version OR NOT libraries STREQUAL "Libs: -L\${libdir} -lmagma")
  message(FATAL_ERROR "SUNDIALS would not accept ${package}: '${version}', '${libraries}'")
endif()

add_library(blocks OBJECT blocks.cpp)
target_include_directories(blocks PRIVATE ${MAGMA_INCLUDE_DIR} ../..)
target_compile_options(blocks PRIVATE -Wall -Wextra -Werror)
add_executable(shared_client $<TARGET_OBJECTS:blocks>)
target_link_libraries(shared_client ${MAGMA_SPARSE_LIBRARY} ${MAGMA_LIBRARY})
# As in MFEM's makefile.
add_executable(static_client $<TARGET_OBJECTS:blocks>)
target_link_libraries(static_client -L${MAGMA_DIR}/lib -l:libmagma.a -lopenblas -lpthread ${CMAKE_DL_LIBS})
