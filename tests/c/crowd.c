/* For hundreds of ranks: rank 0 and each other rank call on each other at once, and all reduce. */
#include "check.h"

int main(void)
{
    test_init();
    int peers = rank == 0 ? size : 1, found;
    for (int peer = 0; peer < peers; peer++)
        MPI_Send(&rank, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
    for (int peer = 0; peer < peers; peer++) {
        MPI_Recv(&found, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(found, peer);
    }
    MPI_Allreduce(&rank, &found, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(found, size * (size - 1) / 2);
    return test_done();
}
