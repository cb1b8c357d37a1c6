! Each rank sends its number to the next one round a ring.
program ring
    use mpi_f08
    implicit none
    integer :: rank, ranks, received

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)

    call MPI_Sendrecv(rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), 0, &
                      received, 1, MPI_INTEGER, modulo(rank - 1, ranks), 0, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    print '(a, i0, a, i0)', 'Rank ', rank, ' received ', received

    call MPI_Finalize()
end program
