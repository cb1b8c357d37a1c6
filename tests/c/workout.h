/* A little of everything that asks something of the machine, with its data checked. */
#include "pattern.h"

static inline void pass_around(int length, int is_mpis)
{
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    unsigned char *data = pattern_new(length, rank), *out = data, *in = malloc(length);
    if (is_mpis) {
        MPI_Alloc_mem(length, MPI_INFO_NULL, &out);
        memcpy(out, data, length);
    }
    MPI_Sendrecv(out, length, MPI_BYTE, right, 0, in, length, MPI_BYTE, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(pattern_holds(in, length, left));
    if (is_mpis)
        MPI_Free_mem(out);
    free(data), free(in);
}

static inline void put_around(int length, int is_allocated)
{
    unsigned char *data = pattern_new(length, rank), *base = NULL;
    MPI_Win win;
    if (is_allocated)
        MPI_Win_allocate(length, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    else
        MPI_Win_create(base = malloc(length), length, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(data, length, MPI_BYTE, (rank + 1) % size, 0, length, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    CHECK(pattern_holds(base, length, (rank + size - 1) % size));
    MPI_Win_free(&win);
    if (!is_allocated)
        free(base);
    free(data);
}

/* Every rank has a message under way to every other at once. */
static inline void greet_everyone(void)
{
    MPI_Request *sends = malloc(size * sizeof *sends);
    for (int peer = 0; peer < size; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &sends[peer]);
    for (int peer = 0, found; peer < size; peer++) {
        MPI_Recv(&found, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(found, peer);
    }
    for (int peer = 0; peer < size; peer++)
        MPI_Wait(&sends[peer], MPI_STATUS_IGNORE);
    free(sends);
}

static inline void work_out(void)
{
    int longest = 3000000 / size;
    greet_everyone();
    for (int kind = 0; kind < 2; kind++) {
        pass_around(3000, kind);
        pass_around(longest, kind);
        put_around(longest, kind);
    }
    /* Enough for collectives to move to shared memory. */
    for (int round = 0, sum; round < 20; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK_EQ(sum, round * size);
    }
}
