/* What the rounds of stress.c share: random numbers, and buffers whose every byte is checked. */
#ifndef STRESS_H
#define STRESS_H

#include "check.h"

#include <stdint.h>

enum { MAX_RANKS = 16, MAX_BYTES = 3 << 20, NOISE_BYTES = 2 * MAX_BYTES, GAP = 0xa5 };

/* All data is a stretch of this, which is the same on every rank. */
static unsigned char *noise;

typedef uint64_t Dice;

static uint64_t roll(Dice *dice)
{
    uint64_t mixed = *dice += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

static int below(Dice *dice, int end)
{
    return (int)(roll(dice) % (uint64_t)end);
}

/* Dice that depend on these and on a number. */
static Dice fork_dice(Dice dice, uint64_t number)
{
    return roll(&dice) + number * 0xd1342543de82ef95;
}

/* Mostly small, and often within a few bytes of a power of two, where protocols change. */
static int random_length(Dice *dice, int most)
{
    int power = 1 << below(dice, below(dice, 6) ? 13 : 23);
    int length = below(dice, 3) ? below(dice, power) : power + 32 - below(dice, 65);
    return length < 0 ? 0 : length % (most + 1);
}

/* One step that all ranks of a communicator take. */
typedef struct {
    MPI_Comm comm;
    int rank, size;
    /* The bytes that one operation may move. */
    int most;
    /* The first rolls the same on all ranks. The second is this rank's own. */
    Dice all, own;
} Round;

/* What a rank contributes under a name that all have rolled. Aligned for integers. */
static const unsigned char *data_of(uint64_t name, int from, int to)
{
    Dice dice = fork_dice(name, (uint64_t)from * MAX_RANKS + to);
    return noise + 8 * below(&dice, MAX_BYTES / 8);
}

static void check_bytes(const void *found, const void *expected, size_t length, const char *what)
{
    const unsigned char *ours = found, *theirs = expected;
    if (memcmp(ours, theirs, length) == 0)
        return;
    size_t at = 0;
    while (ours[at] == theirs[at])
        at++;
    FAIL("%s: byte %zu of %zu is %#x, not %#x", what, at, length, ours[at], theirs[at]);
}

/* A datatype for `length` bytes, and where it puts them: in runs, with gaps between. */
typedef struct {
    MPI_Datatype type;
    int count, length, extent, runs;
    int *starts, *lengths;
} Layout;

static void cut_into_runs(Layout *layout, Dice *dice, int run, int gap, int is_even)
{
    int most = layout->length / (run / 2 + 1) + 1;
    layout->starts = malloc(most * sizeof(int));
    layout->lengths = malloc(most * sizeof(int));
    for (int left = layout->length; left > 0; layout->runs++) {
        int length = is_even ? run : run / 2 + 1 + below(dice, run);
        length = length < left ? length : left;
        layout->starts[layout->runs] = layout->extent;
        layout->lengths[layout->runs] = length;
        layout->extent += length + (is_even ? gap : below(dice, gap + 1));
        left -= length;
    }
}

/* Even runs in one of three spellings, then what is left. */
static MPI_Datatype even_type(const Layout *layout, Dice *dice, int run, int gap)
{
    int whole = layout->length / run, stride = run + gap;
    int counts[2] = {1, layout->length % run};
    MPI_Aint places[2] = {0, (MPI_Aint)whole * stride};
    MPI_Datatype parts[2] = {MPI_DATATYPE_NULL, MPI_BYTE}, block, type;
    MPI_Type_contiguous(run, MPI_BYTE, &block);
    switch (whole ? below(dice, 3) : 0) {
    case 0:
        MPI_Type_create_hvector(whole, 1, stride, block, &parts[0]);
        break;
    case 1:
        MPI_Type_create_resized(block, 0, stride, &parts[0]);
        counts[0] = whole;
        break;
    default:
        MPI_Type_create_subarray(2, (int[]){whole, stride}, (int[]){whole, run}, (int[]){0, 0},
                                 MPI_ORDER_C, MPI_BYTE, &parts[0]);
    }
    MPI_Type_create_struct(2, counts, places, parts, &type);
    MPI_Type_free(&block);
    MPI_Type_free(&parts[0]);
    return type;
}

/* Its extent is at most three times its length, and 64. */
static Layout layout_new(Dice *dice, int length)
{
    Layout layout = {.type = MPI_BYTE, .count = length, .length = length};
    int kind = length ? below(dice, 4) : 0;
    if (kind < 2) {
        cut_into_runs(&layout, dice, length + 1, 0, 1);
        return layout;
    }
    int run = length / 4000 + (below(dice, 2) ? 1 << below(dice, 7) : 1 + below(dice, 300));
    int gap = 1 + below(dice, run < 64 ? run : 64);
    cut_into_runs(&layout, dice, run, gap, kind == 2);
    if (kind == 2)
        layout.type = even_type(&layout, dice, run, gap);
    else
        MPI_Type_indexed(layout.runs, layout.lengths, layout.starts, MPI_BYTE, &layout.type);
    MPI_Type_commit(&layout.type);
    layout.count = 1;
    return layout;
}

static void layout_free(Layout *layout)
{
    if (layout->type != MPI_BYTE)
        MPI_Type_free(&layout->type);
    free(layout->starts);
    free(layout->lengths);
}

/* Puts the first `length` bytes of `data` in their places. */
static void scatter(const Layout *layout, unsigned char *base, const unsigned char *data, int length)
{
    for (int run = 0; run < layout->runs && length > 0; run++) {
        int part = layout->lengths[run] < length ? layout->lengths[run] : length;
        memcpy(base + layout->starts[run], data, part);
        data += part, length -= part;
    }
}

/* Memory at any alignment, from either allocator, with a margin on both sides. */
typedef struct {
    Layout layout;
    unsigned char *memory, *base;
    int bytes, is_mpis;
} Buffer;

/* It holds `data`, unless that is null. */
static Buffer buffer_new(Dice *dice, int length, const unsigned char *data)
{
    Buffer buffer = {.layout = layout_new(dice, length), .is_mpis = below(dice, 4) == 0};
    buffer.bytes = buffer.layout.extent + 128;
    if (buffer.is_mpis)
        MPI_Alloc_mem(buffer.bytes, MPI_INFO_NULL, &buffer.memory);
    else
        buffer.memory = malloc(buffer.bytes);
    memset(buffer.memory, GAP, buffer.bytes);
    buffer.base = buffer.memory + (below(dice, 2) ? 64 : below(dice, 64));
    if (data)
        scatter(&buffer.layout, buffer.base, data, length);
    return buffer;
}

/* The three arguments that name a buffer. */
#define ARGS(buffer) (buffer).base, (buffer).layout.count, (buffer).layout.type

/* Checks that it holds `length` bytes of `data`, and that no other byte has changed. */
static void buffer_finish(Buffer *buffer, const unsigned char *data, int length, const char *what)
{
    unsigned char *expected = memset(malloc(buffer->bytes), GAP, buffer->bytes);
    scatter(&buffer->layout, expected + (buffer->base - buffer->memory), data, length);
    check_bytes(buffer->memory, expected, buffer->bytes, what);
    free(expected);
    layout_free(&buffer->layout);
    /* If the library still reads it, a receiver will notice. */
    memset(buffer->memory, 0, buffer->bytes);
    if (buffer->is_mpis)
        MPI_Free_mem(buffer->memory);
    else
        free(buffer->memory);
}

/* Completes requests in one of the ways that MPI has. */
static void complete(Dice *dice, int count, MPI_Request *requests, MPI_Status *statuses)
{
    int index = 0, done = 0;
    MPI_Status status;
    switch (below(dice, 8)) {
    case 0:
        while (!done)
            MPI_Testall(count, requests, &done, statuses);
        break;
    case 1:
    case 2:
        while (MPI_Waitany(count, requests, &index, &status), index != MPI_UNDEFINED)
            statuses[index] = status;
        break;
    case 3:
        while (count--)
            MPI_Wait(&requests[count], &statuses[count]);
        break;
    default:
        MPI_Waitall(count, requests, statuses);
    }
}

#endif
