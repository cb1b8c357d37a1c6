/* The last rank prints without flushing and fails as the argument says, while the others wait. */
#include "check.h"
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    test_init();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        printf("a whole line\nlast words");
        if (strcmp(argv[1], "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, 42);
        if (strcmp(argv[1], "crash") == 0)
            raise(SIGSEGV);
        if (strcmp(argv[1], "pause") == 0) {
            printf(" %d waits\n", getpid());
            pause();
        }
        exit(atoi(argv[1]));
    }
    MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    FAIL("received a message that nobody sent");
}
