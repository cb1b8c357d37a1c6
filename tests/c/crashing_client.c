/* `crashing_client serve|PORT`. The client crashes while it copies a message into
 * rank 0's inbox. The server's own ranks must then go on talking. */
#include <sys/mman.h>

#include "other_jobs.h"
#include "workout.h"

/* Short enough to be copied into the ring itself, after its slot is claimed. */
enum { LENGTH_IN_LINES = 1000 };

int main(int argc, char **argv)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    test_init_on_loopback();
    if (strcmp(argv[1], "serve") != 0) {
        void *unreadable = mmap(NULL, LENGTH_IN_LINES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Comm_connect(argv[1], MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, other);
        MPI_Send(unreadable, LENGTH_IN_LINES, MPI_BYTE, 0, 0, other);
        FAIL("sent memory that cannot be read");
    }
    if (rank == 0) {
        static char message[LENGTH_IN_LINES];
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        CHECK_CLASS(MPI_Recv(message, LENGTH_IN_LINES, MPI_BYTE, 0, 0, other, MPI_STATUS_IGNORE),
                    MPI_ERR_PROC_ABORTED);
        MPI_Comm_free(&other);
    }
    /* Several laps of the inbox. */
    for (int round = 0; round < 4; round++)
        work_out();
    return test_done();
}
