/* The neighbourhood collectives, on a ring. The size is the bytes of one block. */
#include "forms.h"

enum kind { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, KIND = 0xff };

static MPI_Comm ring;
static MPI_Request request;
static char *out, *in;
static int counts[2], offsets[2];
static MPI_Aint byte_offsets[2];

static inline int call(void)
{
    static const MPI_Datatype type = MPI_BYTE, types[] = {MPI_BYTE, MPI_BYTE};
    const int count = sample.size;
    switch (sample.variant & KIND) {
    case ALLGATHER:
        return CALL(Neighbor_allgather, Ineighbor_allgather, out, count, type, in, count, type, ring);
    case ALLGATHERV:
        return CALL(Neighbor_allgatherv, Ineighbor_allgatherv, out, count, type, in, counts, offsets,
                    type, ring);
    case ALLTOALL:
        return CALL(Neighbor_alltoall, Ineighbor_alltoall, out, count, type, in, count, type, ring);
    case ALLTOALLV:
        return CALL(Neighbor_alltoallv, Ineighbor_alltoallv, out, counts, offsets, type, in, counts,
                    offsets, type, ring);
    default:
        return CALL(Neighbor_alltoallw, Ineighbor_alltoallw, out, counts, byte_offsets, types, in,
                    counts, byte_offsets, types, ring);
    }
}

/* Both blocks are alike, since MPIs differ on their order when both neighbours are one rank. */
static void prepare(void)
{
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){true}, false, &ring);
    out = buffer(SEND, 2 * sample.size);
    in = buffer(RECEIVE, 2 * sample.size);
    for (int side = 0; side < 2; side++) {
        counts[side] = sample.size;
        byte_offsets[side] = offsets[side] = side * sample.size;
        fill_pattern(out + offsets[side], sample.size, rank);
    }
    if (sample.variant & PERSISTENT)
        call();
}

static long run(long repeats)
{
    for (long i = 0; i < repeats; i++) {
        if (sample.as_reference) {
            bare_exchange(out, in, 2 * sample.size);
            continue;
        }
        sample.variant & PERSISTENT ? MPI_Start(&request) : call();
        if (sample.variant & (NONBLOCKING | PERSISTENT))
            MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return repeats;
}

static void finish(void)
{
    REQUIRE(has_pattern(in, sample.size, (rank + ranks - 1) % ranks));
    REQUIRE(has_pattern(in + sample.size, sample.size, (rank + 1) % ranks));
    if (sample.variant & PERSISTENT)
        MPI_Request_free(&request);
    MPI_Comm_free(&ring);
}

static const struct steps steps = {prepare, run, finish};

const struct bench_case neighbor_cases[] = {
    FORMS("neighbor-allgather", ALLGATHER, SIZES(8, 48000), SIZES(1000), BARE_PAIR),
    FORMS("neighbor-allgatherv", ALLGATHERV, SIZES(8, 48000), SIZES(1000), BARE_PAIR),
    FORMS("neighbor-alltoall", ALLTOALL, SIZES(8, 48000), SIZES(1000), BARE_PAIR),
    FORMS("neighbor-alltoallv", ALLTOALLV, SIZES(8, 48000), SIZES(1000), BARE_PAIR),
    FORMS("neighbor-alltoallw", ALLTOALLW, SIZES(8, 48000), SIZES(1000), BARE_PAIR),
    {NULL},
};
