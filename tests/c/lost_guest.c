/* `lost_guest serve|PORT WAIT`: two jobs of one rank share a window or a file. The client dies, and
 * the server's WAIT for it, which is `lock`, `flush`, `fence` or `file`, fails rather than hangs. */
#include <signal.h>
#include <unistd.h>

#include "other_jobs.h"

static MPI_Comm join(const char *side)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter, both;
    int is_client = strcmp(side, "serve") != 0;
    if (is_client) {
        MPI_Comm_connect(side, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    } else {
        MPI_Open_port(MPI_INFO_NULL, port);
        printf("%s\n", port);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter);
    }
    MPI_Intercomm_merge(inter, is_client, &both);
    return both;
}

static int wait_for_client(const char *wait, MPI_Win window, MPI_File file)
{
    int code;
    if (strcmp(wait, "file") == 0)
        return MPI_File_read_all(file, &code, 1, MPI_INT, MPI_STATUS_IGNORE);
    if (strcmp(wait, "fence") == 0)
        return MPI_Win_fence(0, window);
    int target = strcmp(wait, "flush") == 0;
    code = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    return code ? code : MPI_Win_flush(target, window);
}

int main(int argc, char **argv)
{
    int member, *base;
    MPI_Win window;
    MPI_File file;
    test_init_on_loopback();
    MPI_Comm both = join(argv[1]);
    MPI_Comm_rank(both, &member);
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, both, &base, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    CHECK_EQ(MPI_File_open(both, argv[0], MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    for (int target = 0; member == 1 && target < 2; target++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
        MPI_Win_flush(target, window);
    }
    MPI_Barrier(both);
    if (member == 1) {
        usleep(200000);
        raise(SIGKILL);
    }
    CHECK_CLASS(wait_for_client(argv[2], window, file), MPI_ERR_PROC_ABORTED);
    printf("the wait has failed\n");
    return 0;
}
