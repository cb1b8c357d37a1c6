project('rings', 'c', 'cpp', 'fortran')

executable('ring_c', '../c/ring.c', dependencies: dependency('mpi', language: 'c'))
executable('ring_cxx', 'ring.cpp', dependencies: dependency('mpi', language: 'cpp'))
executable('ring_fortran', '../fortran/ring.f90', dependencies: dependency('mpi', language: 'fortran'))
