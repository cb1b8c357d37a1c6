/* One of two jobs that meet: `meet serve|spawn|PORT END [CHILD'S END]`. The server prints its port.
 *
 * END is what it does afterwards: `leave` and `die` disconnect first, as does `linger`, which then
 * works on for a while; `stay` only frees the communicator, and `dawdle` waits a little as well, and `tarry` long;
 * `vanish` dies while connected, which `mourn` expects; `hide` checks that it has no IP socket;
 * `absent` never initialises.
 */
#include <signal.h>
#include <unistd.h>

#include "other_jobs.h"
#include "own_sockets.h"

static MPI_Comm meet(char **argv)
{
    char port[MPI_MAX_PORT_NAME], *child[] = {"child", argv[3], NULL};
    MPI_Comm other = parent_comm(), world = MPI_COMM_WORLD;
    if (other != MPI_COMM_NULL)
        return other;
    if (strcmp(argv[1], "spawn") == 0) {
        MPI_Comm_spawn(argv[0], child, size, MPI_INFO_NULL, 0, world, &other, MPI_ERRCODES_IGNORE);
    } else if (strcmp(argv[1], "serve") == 0) {
        if (rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            printf("%s\n", port);
            fflush(stdout);
        }
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, world, &other);
    } else {
        MPI_Comm_connect(argv[1], MPI_INFO_NULL, 0, world, &other);
    }
    return other;
}

static int is(const char *end, const char *names)
{
    return strstr(names, end) != NULL;
}

int main(int argc, char **argv)
{
    const char *end = argv[2];
    struct own_socket sockets[MAX_SOCKETS];
    if (is(end, "absent"))
        return 0;
    test_init_on_loopback();
    MPI_Comm other = meet(argv);
    talk_across(other, size);
    if (is(end, "hide"))
        CHECK_EQ(find_ip_sockets(sockets), 0);
    if (is(end, "vanish mourn"))
        MPI_Sendrecv(NULL, 0, MPI_INT, rank, 0, NULL, 0, MPI_INT, rank, 0, other, MPI_STATUS_IGNORE);
    if (is(end, "mourn")) {
        MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
        for (int source = 0; source < 2; source++)
            CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, source ? rank : MPI_ANY_SOURCE, 0, other,
                                 MPI_STATUS_IGNORE),
                        MPI_ERR_PROC_ABORTED);
    }
    if (is(end, "leave die linger"))
        MPI_Comm_disconnect(&other);
    else
        MPI_Comm_free(&other);
    if (is(end, "tarry"))
        sleep(2);
    if (is(end, "vanish"))
        usleep(100000);
    if (is(end, "die vanish"))
        raise(SIGKILL);
    /* Long enough for a device to notice a death, and for the launcher to act on one. */
    for (int step = 0; step < (is(end, "linger") ? 15 : is(end, "dawdle") ? 3 : 0); step++) {
        usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("%s finalizes\n", end);
    fflush(stdout);
    return test_done();
}
