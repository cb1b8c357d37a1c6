/* `no_deadlock NAME` runs a job of two in which all seems blocked for longer than a proof takes. */
#include "check.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { SECONDS = 3 };

static int word;
static sem_t *bell;

static void send_to(int dest)
{
    MPI_Send(&word, 1, MPI_INT, dest, 0, WORLD);
}

static void receive(int source)
{
    MPI_Recv(&word, 1, MPI_INT, source, 0, WORLD, IGNORE);
}

static void slow_rank(void)
{
    if (rank == 1)
        sleep(SECONDS);
    MPI_Barrier(WORLD);
}

/* For a device that keeps the message back. Its sender finalizes meanwhile. */
static void in_flight(void)
{
    rank == 0 ? send_to(1) : receive(0);
}

/* Every rank is blocked most of the time, but one never for long. */
static void slow_relay(void)
{
    for (int turn = 0; turn < 4; turn++) {
        if (turn % 2 == rank) {
            usleep(700000);
            send_to(1 - rank);
        } else {
            receive(1 - rank);
        }
    }
}

/* Both ranks wait for each other, until a thread of rank 0 has done `delay` and sends. */
static void *send_after(void *delay)
{
    ((void (*)(void))delay)();
    send_to(1);
    return NULL;
}

static void rescue(void (*delay)(void))
{
    pthread_t thread;
    if (rank == 0)
        pthread_create(&thread, NULL, send_after, (void *)delay);
    receive(1 - rank);
    rank == 0 ? (void)pthread_join(thread, NULL) : send_to(0);
}

static void nap(void)
{
    sleep(SECONDS);
}

static void await_bell(void)
{
    while (sem_wait(bell) != 0)
        ;
}

static void await_bell_briefly(void)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += SECONDS;
    sem_timedwait(bell, &limit);
}

static void ring_bell(int signal)
{
    sem_post(bell);
}

static void sleeping_thread(void)
{
    rescue(nap);
}

static void timed_thread(void)
{
    rescue(await_bell_briefly);
}

static void signalled_thread(void)
{
    signal(SIGALRM, ring_bell);
    alarm(SECONDS);
    rescue(await_bell);
}

static void thread_woken_from_outside(void)
{
    sem_init(bell, 1, 0);
    if (rank == 0 && fork() == 0) {
        nap();
        _exit(sem_post(bell));
    }
    rescue(await_bell);
}

static int query(void *state, MPI_Status *status)
{
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int release(void *state)
{
    return MPI_SUCCESS;
}

static int cancel(void *state, int is_complete)
{
    return MPI_SUCCESS;
}

static void *complete_late(void *request)
{
    nap();
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static void generalised_request(void)
{
    MPI_Request request, copy;
    pthread_t thread;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    copy = request;
    pthread_create(&thread, NULL, complete_late, &copy);
    MPI_Wait(&request, IGNORE);
    pthread_join(thread, NULL);
}

static void add_slowly(void *in, void *inout, int *count, MPI_Datatype *type)
{
    nap();
    *(int *)inout += *(int *)in;
}

/* The thread is in a wait that has been idle for long, and runs the operator from there. */
static void slow_operator(void)
{
    MPI_Op op;
    MPI_Op_create(add_slowly, 1, &op);
    if (rank == 1)
        usleep(500000);
    MPI_Reduce(&rank, &word, 1, MPI_INT, op, 0, WORLD);
    MPI_Barrier(WORLD);
}

/* A write in atomic mode waits for a lock that another process has on the file. */
static void slow_file(void)
{
    static char data[2 << 20];
    char path[64];
    int locked[2], descriptor = fileno(tmpfile());
    CHECK(pipe(locked) == 0);
    if (fork() == 0) {
        int failed = lockf(descriptor, F_LOCK, 0) || write(locked[1], "", 1) != 1;
        nap();
        _exit(failed);
    }
    CHECK(read(locked[0], path, 1) == 1);
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    MPI_File file;
    MPI_Request request;
    CHECK_EQ(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_set_atomicity(file, 1);
    double start = MPI_Wtime();
    MPI_File_iwrite(file, data, sizeof data, MPI_CHAR, &request);
    MPI_Wait(&request, IGNORE);
    CHECK(MPI_Wtime() - start > 1);
    MPI_File_close(&file);
}

/* The harness stops rank 1 while it waits, and only then lets rank 0 send to it. */
static void stopped_rank(void)
{
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    MPI_Barrier(WORLD);
    printf("rank %d is process %d\n", rank, getpid());
    if (rank == 0)
        sigwait(&go, &word);
    rank == 0 ? send_to(1) : receive(0);
    rank == 0 ? receive(1) : send_to(0);
}

#define RUN(name) \
    if (strcmp(argv[1], #name) == 0) \
    name()

int main(int argc, char **argv)
{
    bell = mmap(NULL, sizeof *bell, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(bell, 0, 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &word);
    test_find_rank();
    RUN(slow_rank);
    RUN(in_flight);
    RUN(slow_relay);
    RUN(sleeping_thread);
    RUN(timed_thread);
    RUN(signalled_thread);
    RUN(thread_woken_from_outside);
    RUN(generalised_request);
    RUN(slow_operator);
    RUN(slow_file);
    RUN(stopped_rank);
    return test_done();
}
