/* A round of stress.c: one collective in any of its three forms, perhaps with messages meanwhile. */
#include "stress_messages.h"

/* Composes the maps x -> a x + b, each in the halves of a word. The order matters. */
static MPI_Op composition;

static uint32_t compose(uint32_t first, uint32_t then)
{
    return (first >> 16 | 1) * (then >> 16 | 1) << 16 | ((then >> 16 | 1) * first + then) % 65536;
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    uint32_t *first = in, *then = inout;
    for (int at = 0; at < *count; at++)
        then[at] = compose(first[at], then[at]);
}

static void await_collective(Round *round, MPI_Request *request)
{
    MPI_Status status;
    if (below(&round->all, 3) == 0 && exchange_messages(round, 0, 0))
        MPI_Barrier(round->comm);
    complete(&round->own, 1, request, &status);
}

#define COLLECTIVE(round, name, nonblocking, ...) \
    do { \
        MPI_Request request; \
        int form = below(&(round)->all, 6); \
        if (form == 0) { \
            name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
            MPI_Start(&request); \
            await_collective(round, &request); \
            MPI_Request_free(&request); \
        } else if (form < 3) { \
            nonblocking(__VA_ARGS__, &request); \
            await_collective(round, &request); \
        } else { \
            name(__VA_ARGS__); \
        } \
    } while (0)

static void broadcast(Round *round)
{
    int root = below(&round->all, round->size), length = random_length(&round->all, round->most);
    const unsigned char *data = data_of(roll(&round->all), root, 0);
    Buffer buffer = buffer_new(&round->own, length, round->rank == root ? data : NULL);
    COLLECTIVE(round, MPI_Bcast, MPI_Ibcast, ARGS(buffer), root, round->comm);
    buffer_finish(&buffer, data, length, "a broadcast");
}

/* Checks `count` results from `first` on, which combine the ranks below `ranks`. */
static void check_reduced(const uint32_t *found, MPI_Op op, uint64_t name, int ranks, int first,
                          int count)
{
    uint32_t *expected = malloc(4 * count + 1);
    memcpy(expected, data_of(name, 0, 0) + 4 * first, 4 * count);
    for (int from = 1; from < ranks; from++) {
        const uint32_t *next = (const uint32_t *)data_of(name, from, 0) + first;
        for (int at = 0; at < count; at++)
            expected[at] = op == MPI_SUM    ? expected[at] + next[at]
                           : op == MPI_BXOR ? expected[at] ^ next[at]
                           : op == MPI_MAX  ? (expected[at] > next[at] ? expected[at] : next[at])
                                            : compose(expected[at], next[at]);
    }
    check_bytes(found, expected, 4 * count, "a reduction");
    free(expected);
}

static void reduce(Round *round)
{
    MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_BXOR, MPI_MAX, composition}[below(&round->all, 4)];
    MPI_Comm comm = round->comm;
    uint64_t name = roll(&round->all);
    int root = below(&round->all, round->size), ranks = round->size, first = 0;
    int count = random_length(&round->all, round->most) / 4;
    const void *own = data_of(name, round->rank, 0), *in = below(&round->all, 3) ? own : MPI_IN_PLACE;
    uint32_t *out = memcpy(malloc(4 * count + 1), in == own ? noise : own, 4 * count);
    switch (below(&round->all, 7)) {
    case 0:
        in = round->rank == root ? in : own;
        COLLECTIVE(round, MPI_Reduce, MPI_Ireduce, in, out, count, MPI_UINT32_T, op, root, comm);
        ranks = round->rank == root ? ranks : 0;
        break;
    case 1:
        COLLECTIVE(round, MPI_Scan, MPI_Iscan, in, out, count, MPI_UINT32_T, op, comm);
        ranks = round->rank + 1;
        break;
    case 2:
        COLLECTIVE(round, MPI_Exscan, MPI_Iexscan, in, out, count, MPI_UINT32_T, op, comm);
        ranks = round->rank;
        break;
    case 3:
        count /= round->size, first = count * round->rank;
        COLLECTIVE(round, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, count,
                   MPI_UINT32_T, op, comm);
        break;
    default:
        COLLECTIVE(round, MPI_Allreduce, MPI_Iallreduce, in, out, count, MPI_UINT32_T, op, comm);
    }
    if (ranks > 0)
        check_reduced(out, op, name, ranks, first, count);
    free(out);
}

typedef enum { GATHER, SCATTER, ALLGATHER, ALLTOALL } Pattern;

/* What goes from one rank to another. Its length is 0 if nothing does. */
typedef struct {
    Pattern pattern;
    uint64_t name;
    int root, length, is_even;
} Blocks;

static int block_length(const Blocks *blocks, int from, int to)
{
    if ((blocks->pattern == GATHER && to != blocks->root) ||
        (blocks->pattern == SCATTER && from != blocks->root))
        return 0;
    Dice dice = fork_dice(blocks->name, from * MAX_RANKS + (blocks->pattern == ALLGATHER ? 0 : to));
    return blocks->is_even ? blocks->length : below(&dice, blocks->length + 1);
}

static const unsigned char *block_data(const Blocks *blocks, int from, int to)
{
    return data_of(blocks->name, from, blocks->pattern == ALLGATHER ? 0 : to);
}

/* A rank's blocks in one direction, `pitch` bytes apart. */
typedef struct {
    unsigned char *bytes;
    int counts[MAX_RANKS], starts[MAX_RANKS];
} Row;

static Row row_new(const Round *round, const Blocks *blocks, int is_sent, int is_filled)
{
    int pitch = blocks->length, bytes = pitch * round->size + 1;
    Row row = {.bytes = memset(malloc(bytes), GAP, bytes)};
    for (int peer = 0; peer < round->size; peer++) {
        int from = is_sent ? round->rank : peer, to = is_sent ? peer : round->rank;
        row.counts[peer] = block_length(blocks, from, to);
        row.starts[peer] = pitch * (blocks->is_even ? peer : round->size - 1 - peer);
        if (is_filled)
            memcpy(row.bytes + row.starts[peer], block_data(blocks, from, to), row.counts[peer]);
    }
    return row;
}

#define ONE(row, peer) (row).bytes + (row).starts[peer], (row).counts[peer], MPI_BYTE
#define EVEN(row) (row).bytes, blocks.length, MPI_BYTE
#define UNEVEN(row) (row).bytes, (row).counts, (row).starts, MPI_BYTE

static void move_blocks(Round *round)
{
    Blocks blocks = {.name = roll(&round->all)};
    blocks.pattern = below(&round->all, 4), blocks.is_even = below(&round->all, 2);
    blocks.length = random_length(&round->all, round->most / round->size);
    int root = blocks.root = below(&round->all, round->size);
    MPI_Comm comm = round->comm;
    Row out = row_new(round, &blocks, 1, 1), in = row_new(round, &blocks, 0, 0);
    if (blocks.pattern == GATHER && blocks.is_even)
        COLLECTIVE(round, MPI_Gather, MPI_Igather, ONE(out, root), EVEN(in), root, comm);
    else if (blocks.pattern == GATHER)
        COLLECTIVE(round, MPI_Gatherv, MPI_Igatherv, ONE(out, root), UNEVEN(in), root, comm);
    else if (blocks.pattern == SCATTER && blocks.is_even)
        COLLECTIVE(round, MPI_Scatter, MPI_Iscatter, EVEN(out), ONE(in, root), root, comm);
    else if (blocks.pattern == SCATTER)
        COLLECTIVE(round, MPI_Scatterv, MPI_Iscatterv, UNEVEN(out), ONE(in, root), root, comm);
    else if (blocks.pattern == ALLGATHER && blocks.is_even)
        COLLECTIVE(round, MPI_Allgather, MPI_Iallgather, ONE(out, 0), EVEN(in), comm);
    else if (blocks.pattern == ALLGATHER)
        COLLECTIVE(round, MPI_Allgatherv, MPI_Iallgatherv, ONE(out, 0), UNEVEN(in), comm);
    else if (blocks.is_even)
        COLLECTIVE(round, MPI_Alltoall, MPI_Ialltoall, EVEN(out), EVEN(in), comm);
    else
        COLLECTIVE(round, MPI_Alltoallv, MPI_Ialltoallv, UNEVEN(out), UNEVEN(in), comm);
    Row expected = row_new(round, &blocks, 0, 1);
    check_bytes(in.bytes, expected.bytes, blocks.length * round->size + 1, "gathered blocks");
    free(out.bytes), free(in.bytes), free(expected.bytes);
}
