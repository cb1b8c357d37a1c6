/* Rank 1 uses up its descriptors, and then waits for its first message. */
#include <mpi.h>
#include <sys/resource.h>
#include <unistd.h>

int main(void)
{
    int rank, value = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        usleep(500000);
        MPI_Ssend(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100});
        while (dup(STDERR_FILENO) >= 0) {
        }
        MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
