// Each rank passes its number to the next one round a ring.
#include <mpi.h>

#include <iostream>
#include <string>

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int number = rank;
    MPI_Sendrecv_replace(&number, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::cout << "Rank " + std::to_string(rank) + " received " + std::to_string(number) + "\n";
    MPI_Finalize();
}
