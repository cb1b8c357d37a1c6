/* `deadlocks NAME` runs the job of that name, which never ends by itself. */
#include "check.h"

#include <pthread.h>
#include <shmem.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int word, next;
static char *program, large[16 << 20];

static void receive(int source, int tag)
{
    MPI_Recv(&word, 1, MPI_INT, source, tag, WORLD, IGNORE);
}

static void ring(void)
{
    printf("no newline follows");
    receive(next, 7);
}

static void large_sends(void)
{
    MPI_Send(large, sizeof large, MPI_CHAR, next, 3, WORLD);
}

/* Each of four ranks has a message that is wrong in one way. */
static void near_misses(void)
{
    MPI_Comm halo;
    MPI_Comm_dup(WORLD, &halo);
    MPI_Comm_set_name(halo, "halo");
    if (rank == 0) {
        MPI_Send(&word, 1, MPI_INT, 1, 6, WORLD);
        MPI_Send(&word, 1, MPI_INT, 2, 20, halo);
        MPI_Send(&word, 1, MPI_INT, 0, 30, WORLD);
    } else if (rank == 1) {
        MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    }
    receive(rank == 0 ? 3 : 0, 10 * rank);
}

static void every_wait(void)
{
    MPI_Request requests[2];
    MPI_Comm unnamed;
    MPI_Comm_dup(WORLD, &unnamed);
    if (rank == 0) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, unnamed, IGNORE);
    } else if (rank == 1) {
        MPI_Issend(&word, 1, MPI_INT, 2, 5, WORLD, requests);
        MPI_Wait(requests, IGNORE);
    } else if (rank == 2) {
        MPI_Irecv(&word, 1, MPI_INT, 3, 1, WORLD, &requests[0]);
        MPI_Irecv(&next, 1, MPI_INT, 3, 2, WORLD, &requests[1]);
        MPI_Waitany(2, requests, &next, IGNORE);
    } else {
        MPI_Status status;
        MPI_Ibarrier(WORLD, requests);
        MPI_Waitall(1, requests, &status);
    }
}

/* After enough of them, collectives on one host wait for shared memory. */
static void collective(void)
{
    for (int i = 0; i < 40; i++)
        MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD);
    if (rank == 0)
        receive(1, 7);
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD);
}

static MPI_Win new_window(void)
{
    MPI_Win window;
    int *base;
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &window);
    return window;
}

static void fence(void)
{
    MPI_Win window = new_window();
    if (rank == 0)
        MPI_Barrier(WORLD);
    MPI_Win_fence(0, window);
}

static void locks(void)
{
    MPI_Win window = new_window();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Win_flush(next, window);
}

/* Rank 1 finalizes at once, and rank 2 never blocks in MPI. */
static void finalized(void)
{
    if (rank == 0)
        receive(1, 7);
    if (rank == 2)
        pause();
}

static void skipped_barrier(void)
{
    if (rank > 0)
        MPI_Barrier(WORLD);
}

static void *receive_in_thread(void *tag)
{
    receive(next, (int)(long)tag);
    return NULL;
}

/* The main thread is not in MPI, but only waits for those that are. */
static void threads(void)
{
    pthread_t thread;
    for (long tag = 1; tag <= 2; tag++)
        pthread_create(&thread, NULL, receive_in_thread, (void *)tag);
    pthread_join(thread, NULL);
}

static void spawned(void)
{
    MPI_Comm other;
    char *arguments[] = {"spawned", NULL};
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL)
        MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Recv(&word, 1, MPI_INT, 0, 7, other, IGNORE);
}

/* Rank 1 takes in what comes, but receives none of it. */
static void flood(void)
{
    for (int i = 0; rank == 0 && i < 50000; i++)
        MPI_Send(large, 4096 - 128, MPI_CHAR, 1, 1, WORLD);
    if (rank == 1)
        receive(0, 2);
}

/* No deadlock can be proved: rank 1 polls, and rank 2 computes. */
static void unproved(void)
{
    if (rank == 0)
        receive(1, 7);
    for (int found; rank == 1; usleep(1000))
        MPI_Iprobe(0, 7, WORLD, &found, IGNORE);
    pause();
}

static void symmetric(void)
{
    static int flag;
    static long lock;
    shmem_init();
    if (shmem_my_pe() == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    if (shmem_my_pe() == 3)
        shmem_set_lock(&lock);
    if (shmem_my_pe() == 0)
        shmem_int_wait_until(&flag, SHMEM_CMP_EQ, 1);
    shmem_barrier_all();
}

#define RUN(name) \
    if (strcmp(argv[1], #name) == 0) \
    name()

int main(int argc, char **argv)
{
    program = argv[0];
    setenv("MPIR_INTERFACE", "lo", 0);
    RUN(symmetric);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &word);
    test_find_rank();
    next = (rank + 1) % size;
    printf("rank %d is process %d\n", rank, getpid());
    RUN(ring);
    RUN(large_sends);
    RUN(near_misses);
    RUN(every_wait);
    RUN(collective);
    RUN(fence);
    RUN(locks);
    RUN(finalized);
    RUN(skipped_barrier);
    RUN(threads);
    RUN(spawned);
    RUN(flood);
    RUN(unproved);
    return test_done();
}
