/* Two ranks exchange scattered data, described by a datatype or, for reference, packed by hand. */
#include "bench.h"

enum { TAG = 1, DEPTH = 3 };
enum variant { COLUMN, FACE, STRUCTS };
enum direction { PACK, UNPACK };

struct particle {
    double position[3], velocity[3];
    int id;
    char kind;
};

struct shape {
    MPI_Datatype type;
    int count;
    size_t extent, packed_bytes;
};

static struct shape shape;
static char *out, *in, *packed_out, *packed_in;

/* One column of a matrix of n x n doubles. */
static struct shape column(int n)
{
    struct shape shape = {.count = 1, .extent = sizeof(double) * n * n};
    shape.packed_bytes = sizeof(double) * n;
    MPI_Type_vector(n, 1, n, MPI_DOUBLE, &shape.type);
    return shape;
}

/* The face of an n x n x n grid of doubles that is thin in its fastest dimension. */
static struct shape face(int n)
{
    struct shape shape = {.count = 1, .extent = sizeof(double) * n * n * n};
    shape.packed_bytes = sizeof(double) * n * n * DEPTH;
    MPI_Type_create_subarray(3, (int[]){n, n, n}, (int[]){n, n, DEPTH}, (int[]){0, 0, 0},
                             MPI_ORDER_C, MPI_DOUBLE, &shape.type);
    return shape;
}

/* The positions and ids of n particles. */
static struct shape structs(int n)
{
    struct shape shape = {.count = n, .extent = sizeof(struct particle) * n};
    shape.packed_bytes = (sizeof(double[3]) + sizeof(int)) * n;
    MPI_Aint offsets[] = {offsetof(struct particle, position), offsetof(struct particle, id)};
    MPI_Datatype fields;
    MPI_Type_create_struct(2, (int[]){3, 1}, offsets, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(struct particle), &shape.type);
    MPI_Type_free(&fields);
    return shape;
}

static inline char *move(enum direction direction, void *scattered, char *packed, size_t bytes)
{
    if (direction == PACK)
        memcpy(packed, scattered, bytes);
    else
        memcpy(scattered, packed, bytes);
    return packed + bytes;
}

/* Inlined, so that each loop is compiled for one direction, as a user's would be. */
static inline __attribute__((always_inline)) void by_hand(enum direction direction, void *data,
                                                          char *packed)
{
    long n = sample.size;
    double *doubles = data;
    struct particle *particles = data;
    switch (sample.variant) {
    case COLUMN:
        for (long i = 0; i < n; i++)
            packed = move(direction, &doubles[i * n], packed, sizeof(double));
        break;
    case FACE:
        for (long i = 0; i < n * n; i++)
            packed = move(direction, &doubles[i * n], packed, sizeof(double[DEPTH]));
        break;
    case STRUCTS:
        for (long i = 0; i < n; i++) {
            packed = move(direction, particles[i].position, packed, sizeof(double[3]));
            packed = move(direction, &particles[i].id, packed, sizeof(int));
        }
    }
}

static struct shape committed(void)
{
    static struct shape (*const make[])(int) = {[COLUMN] = column, [FACE] = face, [STRUCTS] = structs};
    struct shape shape = make[sample.variant](sample.size);
    MPI_Type_commit(&shape.type);
    return shape;
}

static void prepare(void)
{
    shape = committed();
    out = buffer(SEND, shape.extent);
    in = buffer(RECEIVE, shape.extent);
    packed_out = buffer(SCRATCH_OUT, shape.packed_bytes);
    packed_in = buffer(SCRATCH_IN, shape.packed_bytes);
    fill_pattern(packed_out, shape.packed_bytes, rank);
    by_hand(UNPACK, out, packed_out);
}

static void swap(const void *from, void *to, int count, MPI_Datatype type)
{
    MPI_Sendrecv(from, count, type, 1 - rank, TAG, to, count, type, 1 - rank, TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static long run(long repeats)
{
    for (long i = 0; i < repeats; i++)
        if (sample.as_reference) {
            by_hand(PACK, out, packed_out);
            swap(packed_out, packed_in, shape.packed_bytes, MPI_BYTE);
            by_hand(UNPACK, in, packed_in);
        } else {
            swap(out, in, shape.count, shape.type);
        }
    return repeats;
}

static void finish(void)
{
    by_hand(PACK, in, packed_in);
    REQUIRE(has_pattern(packed_in, shape.packed_bytes, 1 - rank));
    MPI_Type_free(&shape.type);
}

static long make_and_free(long repeats)
{
    for (long i = 0; i < repeats; i++) {
        MPI_Type_free(&shape.type);
        shape = committed();
    }
    return repeats;
}

static void use_and_finish(void)
{
    run(1);
    finish();
}

static const struct steps steps = {prepare, run, finish},
                          life = {prepare, make_and_free, use_and_finish};

const struct bench_case datatype_cases[] = {
    {"type-column", SIZES(100, 1500), &steps, COLUMN, BY_HAND},
    {"type-face", SIZES(24, 96), &steps, FACE, BY_HAND},
    {"type-structs", SIZES(100, 20000), &steps, STRUCTS, BY_HAND},
    {"type-make-column", SIZES(100), &life, COLUMN},
    {"type-make-face", SIZES(24), &life, FACE},
    {"type-make-structs", SIZES(100), &life, STRUCTS},
    {NULL},
};
