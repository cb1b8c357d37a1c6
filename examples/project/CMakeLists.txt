cmake_minimum_required(VERSION 3.18)
project(rings C CXX Fortran)
find_package(MPI 5.0 REQUIRED)

add_executable(ring_c ../c/ring.c)
target_link_libraries(ring_c MPI::MPI_C)

add_executable(ring_cxx ring.cpp)
target_link_libraries(ring_cxx MPI::MPI_CXX)

add_executable(ring_fortran ../fortran/ring.f90)
target_link_libraries(ring_fortran MPI::MPI_Fortran)
