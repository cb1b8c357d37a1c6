/* Calls whose number, bytes and least time are known: `known_calls QUERIES`, on two ranks. */
#include "check.h"

#include <unistd.h>

int main(int argc, char **argv)
{
    static double data[100];
    test_init();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < 1000; i++) {
        if (rank == 0)
            MPI_Send(data, 3, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, 3, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(MPI_IN_PLACE, data, 100, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Gather(data, 1, MPI_DOUBLE, data + 1, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0)
        usleep(400000);
    MPI_Bcast(data, 2, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    for (int i = atoi(argv[1]), flag; i > 0; i--)
        MPI_Is_thread_main(&flag);
    return test_done();
}
