! What the module mpi leaves to its library, for any MPI's module.
program module
    use mpi
    implicit none
    integer :: sizes(3), total, ranks, e
    call MPI_Init(e)
    call MPI_Sizeof(1.0, sizes(1), e)
    call MPI_Sizeof([1d0], sizes(2), e)
    call MPI_Sizeof(1_2, sizes(3), e)
    call check(all(sizes == [4, 8, 2]), 'MPI_Sizeof')
    total = 1
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)
    call check(total == ranks, 'MPI_IN_PLACE')
    call test_done()
contains
    include 'check.h'
end program
