/* Every collective, on doubles, with a root that moves on at each call. The size is the bytes of
 * one rank's block. */
#include "forms.h"

enum kind {
    BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV,
    ALLTOALLW, REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN,
    KIND = 0xff
};

static enum kind kind;
static double *out, *in;
static int count, root;
static int counts[MOST_RANKS], offsets[MOST_RANKS], byte_offsets[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];
static MPI_Request request;

/* Whole numbers, so that a sum is the same in any order. */
static inline double element(int sender, int index)
{
    return sample.seed % 4096 + 1024 * sender + index % 1021;
}

/* Over the first `senders` ranks. */
static inline double sum(int senders, int index)
{
    return senders * element(0, index) + 512.0 * senders * (senders - 1);
}

/* Runs the blocking form, starts the nonblocking one, or creates the persistent one. */
static inline int call(void)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    const MPI_Datatype type = MPI_DOUBLE;
    switch (kind) {
    case BCAST:
        return CALL(Bcast, Ibcast, rank == root ? out : in, count, type, root, world);
    case GATHER:
        return CALL(Gather, Igather, out, count, type, in, count, type, root, world);
    case GATHERV:
        return CALL(Gatherv, Igatherv, out, count, type, in, counts, offsets, type, root, world);
    case SCATTER:
        return CALL(Scatter, Iscatter, out, count, type, in, count, type, root, world);
    case SCATTERV:
        return CALL(Scatterv, Iscatterv, out, counts, offsets, type, in, count, type, root, world);
    case ALLGATHER:
        return CALL(Allgather, Iallgather, out, count, type, in, count, type, world);
    case ALLGATHERV:
        return CALL(Allgatherv, Iallgatherv, out, count, type, in, counts, offsets, type, world);
    case ALLTOALL:
        return CALL(Alltoall, Ialltoall, out, count, type, in, count, type, world);
    case ALLTOALLV:
        return CALL(Alltoallv, Ialltoallv, out, counts, offsets, type, in, counts, offsets, type, world);
    case ALLTOALLW:
        return CALL(Alltoallw, Ialltoallw, out, counts, byte_offsets, types, in, counts,
                    byte_offsets, types, world);
    case REDUCE:
        return CALL(Reduce, Ireduce, out, in, count, type, MPI_SUM, root, world);
    case ALLREDUCE:
        return CALL(Allreduce, Iallreduce, out, in, count, type, MPI_SUM, world);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, Ireduce_scatter, out, in, counts, type, MPI_SUM, world);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, out, in, count, type, MPI_SUM, world);
    case SCAN:
        return CALL(Scan, Iscan, out, in, count, type, MPI_SUM, world);
    case EXSCAN:
        return CALL(Exscan, Iexscan, out, in, count, type, MPI_SUM, world);
    default:
        return CALL(Barrier, Ibarrier, world);
    }
}

static bool is_all_to_all(void)
{
    return kind == ALLTOALL || kind == ALLTOALLV || kind == ALLTOALLW;
}

static bool sends_a_block_to_each(void)
{
    return is_all_to_all() || kind == SCATTER || kind == SCATTERV || kind == REDUCE_SCATTER ||
           kind == REDUCE_SCATTER_BLOCK;
}

static bool receives_a_block_from_each(void)
{
    return is_all_to_all() || kind == GATHER || kind == GATHERV || kind == ALLGATHER ||
           kind == ALLGATHERV;
}

static void prepare(void)
{
    kind = sample.variant & KIND;
    count = sample.size / sizeof(double);
    root = 0;
    for (int i = 0; i < ranks; i++) {
        counts[i] = count;
        offsets[i] = i * count;
        byte_offsets[i] = offsets[i] * sizeof(double);
        types[i] = MPI_DOUBLE;
    }
    int sent = sends_a_block_to_each() ? ranks * count : count;
    out = buffer(SEND, sent * sizeof(double));
    in = buffer(RECEIVE, receives_a_block_from_each() ? ranks * sample.size : sample.size);
    for (int i = 0; i < sent; i++)
        out[i] = element(rank, i);
    if (sample.variant & PERSISTENT)
        call();
}

static bool has_result(void)
{
    switch (kind) {
    case BCAST:
        return rank != root;
    case GATHER:
    case GATHERV:
    case REDUCE:
        return rank == root;
    case EXSCAN:
        return rank > 0;
    default:
        return true;
    }
}

static bool is_reduction(void)
{
    return kind >= REDUCE;
}

/* With two ranks, every collective is at most one message each way and some local work. */
static inline void call_bare(void)
{
    const int peer = 1 - rank;
    const size_t bytes = sample.size;
    const bool from_root = kind == BCAST || kind == SCATTER || kind == SCATTERV,
               to_root = kind == GATHER || kind == GATHERV || kind == REDUCE,
               upward = kind == SCAN || kind == EXSCAN;
    const int sender = from_root ? root : to_root ? 1 - root : 0;
    const double *own = out + (sends_a_block_to_each() ? rank * count : 0),
                 *gift = out + (sends_a_block_to_each() ? peer * count : 0);
    double *room = in + (receives_a_block_from_each() ? peer * count : 0);
    bool has_received = true;
    if (!from_root && !to_root && !upward)
        bare_exchange(gift, room, bytes);
    else if ((has_received = rank != sender))
        bare_receive(room, bytes);
    else
        bare_send(gift, bytes);
    if (!has_result() || kind == EXSCAN || (from_root && has_received))
        return;
    if (is_reduction() && has_received)
        for (int i = 0; i < count; i++)
            in[i] += own[i];
    else
        memcpy(in + (receives_a_block_from_each() ? rank * count : 0), own, bytes);
}

static long run(long repeats)
{
    for (long i = 0; i < repeats; i++) {
        if (!(sample.variant & PERSISTENT))
            root = root + 1 < ranks ? root + 1 : 0;
        if (sample.as_reference) {
            ranks == 2 ? call_bare() : bare_barrier(NULL);
            continue;
        }
        sample.variant & PERSISTENT ? MPI_Start(&request) : call();
        if (sample.variant & (NONBLOCKING | PERSISTENT))
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return repeats;
}

static inline double expected(int block, int index)
{
    if (sends_a_block_to_each())
        index += rank * count;
    if (receives_a_block_from_each())
        return element(block, index);
    if (kind == BCAST || kind == SCATTER || kind == SCATTERV)
        return element(root, index);
    return sum(kind == SCAN ? rank + 1 : kind == EXSCAN ? rank : ranks, index);
}

static void finish(void)
{
    int blocks = !has_result() ? 0 : receives_a_block_from_each() ? ranks : 1;
    bool right = true;
    for (int block = 0; block < blocks; block++)
        for (int i = 0; i < count; i++)
            right &= in[block * count + i] == expected(block, i);
    REQUIRE(right);
    if (sample.variant & PERSISTENT)
        MPI_Request_free(&request);
}

static const struct steps steps = {prepare, run, finish};

#define FEW_SIZES SIZES(8, 48000)
#define USUAL_SIZES SIZES(8, 1000, 48000, 700000)
#define ALL_SIZES SIZES(8, 1000, 8192, 48000, 700000, 8000000)

const struct bench_case collective_cases[] = {
    FORMS("barrier", BARRIER, SIZES(0), SIZES(0), BARE),
    FORMS("bcast", BCAST, ALL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("gather", GATHER, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("gatherv", GATHERV, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("scatter", SCATTER, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("scatterv", SCATTERV, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("allgather", ALLGATHER, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("allgatherv", ALLGATHERV, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("alltoall", ALLTOALL, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("alltoallv", ALLTOALLV, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("alltoallw", ALLTOALLW, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("reduce", REDUCE, ALL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("allreduce", ALLREDUCE, ALL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("reduce-scatter", REDUCE_SCATTER, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("reduce-scatter-block", REDUCE_SCATTER_BLOCK, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("scan", SCAN, USUAL_SIZES, FEW_SIZES, BARE_PAIR),
    FORMS("exscan", EXSCAN, FEW_SIZES, FEW_SIZES, BARE_PAIR),
    {NULL},
};
