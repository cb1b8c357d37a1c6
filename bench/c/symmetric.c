/* OpenSHMEM's access to the next PE, by all PEs at once. The size is the bytes of one access.
 *
 * A peer runs the same work in MPI. The reference is the bare instructions where the next PE's
 * memory can be mapped, and otherwise our own MPI. */
#include "bench.h"

#include <stdatomic.h>

#if __has_include(<shmem.h>) && !defined MPI_ABI_VERSION
#include <shmem.h>
#endif

enum variant { PUT, GET, FETCH_ADD, BARRIER, OPERATION = 0xf, GLOBAL = 0x10 };

static MPI_Win window;
static long *word, fetched, done;
static int target;

static long initial(int owner)
{
    return sample.seed + owner;
}

static void check(void)
{
    int operation = sample.variant & OPERATION;
    REQUIRE(operation != PUT || *word == done - 1);
    REQUIRE(operation != GET || fetched == initial(target));
    REQUIRE(operation != FETCH_ADD || *word == initial(rank) + done);
    REQUIRE(operation != FETCH_ADD || fetched == initial(target) + done - 1);
}

/* Each operation has a loop of its own, which is short enough for a branch in it to show. */
#define RUN(put, get, fetch_add, barrier) \
    do { \
        long i = done, end = done += repeats; \
        switch (sample.variant & OPERATION) { \
        case PUT: for (; i < end; i++) { put; } break; \
        case GET: for (; i < end; i++) { get; } break; \
        case FETCH_ADD: for (; i < end; i++) { fetch_add; } break; \
        case BARRIER: for (; i < end; i++) { barrier; } \
        } \
        return repeats; \
    } while (0)

static void prepare_mpi(void)
{
    target = (rank + 1) % ranks;
    done = 0;
    /* As in one_sided.c, only a window over the program's memory is sure to use TCP. */
    if (over_tcp || sample.variant & GLOBAL) {
        word = buffer(RECEIVE, sizeof *word);
        MPI_Win_create(word, sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    } else {
        MPI_Win_allocate(sizeof *word, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &word, &window);
    }
    *word = initial(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, window);
}

static long run_mpi(long repeats)
{
    static const long one = 1;
    RUN(MPI_Put(&i, 1, MPI_LONG, target, 0, 1, MPI_LONG, window); MPI_Win_flush(target, window),
        MPI_Get(&fetched, 1, MPI_LONG, target, 0, 1, MPI_LONG, window); MPI_Win_flush(target, window),
        MPI_Fetch_and_op(&one, &fetched, MPI_LONG, target, 0, MPI_SUM, window); MPI_Win_flush(target, window),
        MPI_Barrier(MPI_COMM_WORLD));
}

static void finish_mpi(void)
{
    MPI_Win_unlock_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    check();
    MPI_Win_free(&window);
}

#ifdef MPIR_SHMEM_H

static _Atomic long *mapped;

static bool is_mpi(void)
{
    return sample.as_reference && (over_tcp || sample.variant == BARRIER);
}

/* OpenSHMEM ends with each sample, so that its server is not there in the other cases. */
static void prepare(void)
{
    static struct {
        _Alignas(128) long word;
    } global;
    if (is_mpi()) {
        prepare_mpi();
        return;
    }
    shmem_init();
    target = (rank + 1) % ranks;
    done = 0;
    word = sample.variant & GLOBAL ? &global.word : shmem_malloc(sizeof *word);
    *word = initial(rank);
    mapped = shmem_ptr(word, target);
    shmem_barrier_all();
}

static long run(long repeats)
{
    if (is_mpi())
        return run_mpi(repeats);
    if (sample.as_reference)
        RUN(atomic_store_explicit(mapped, i, memory_order_relaxed); atomic_thread_fence(memory_order_seq_cst),
            fetched = atomic_load(mapped), fetched = atomic_fetch_add(mapped, 1), );
    RUN(shmem_long_put(word, &i, 1, target); shmem_quiet(), shmem_long_get(&fetched, word, 1, target),
        fetched = shmem_long_atomic_fetch_add(word, 1, target), shmem_barrier_all());
}

static void finish(void)
{
    if (is_mpi()) {
        finish_mpi();
        return;
    }
    shmem_barrier_all();
    check();
    shmem_finalize();
}

static const struct steps steps = {prepare, run, finish};
#else
static const struct steps steps = {prepare_mpi, run_mpi, finish_mpi};
#endif

const struct bench_case symmetric_cases[] = {
    {"shmem-put", SIZES(8), &steps, PUT, BY_HAND},
    {"shmem-get", SIZES(8), &steps, GET, BY_HAND},
    {"shmem-fetch-add", SIZES(8), &steps, FETCH_ADD, BY_HAND},
    {"shmem-put-global", SIZES(8), &steps, PUT | GLOBAL, BY_HAND},
    {"shmem-get-global", SIZES(8), &steps, GET | GLOBAL, BY_HAND},
    {"shmem-fetch-add-global", SIZES(8), &steps, FETCH_ADD | GLOBAL, BY_HAND},
    {"shmem-barrier", SIZES(0), &steps, BARRIER, BY_HAND},
    {NULL},
};
