/* What a benchmark case is, and what it may use. */
#ifndef BENCH_H
#define BENCH_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define SIZES(...) ((const long[]){__VA_ARGS__, END_OF_SIZES})
enum { END_OF_SIZES = -1, MOST_RANKS = 256 };

/* The same work done another way, which the table shows beside the MPIs' times. */
enum reference {
    NO_REFERENCE,
    BARE_PAIR, /* with no MPI, when there are two ranks */
    BARE,      /* with no MPI */
    BY_HAND,   /* with simpler MPI calls and the user's own loops */
};

/* Only `run` is timed. It is called several times between `prepare` and `finish`. */
struct steps {
    void (*prepare)(void);
    /* Repeats the work, and returns the number of operations that the time is divided by. */
    long (*run)(long repeats);
    /* Checks the data that arrived, and frees what `prepare` made. */
    void (*finish)(void);
};

struct bench_case {
    const char *name;
    const long *sizes;
    const struct steps *steps;
    int variant; /* for steps that serve several cases */
    enum reference reference;
};

/* Each list ends with a case that has no name. */
extern const struct bench_case pair_cases[], matching_cases[], exchange_cases[], datatype_cases[],
    collective_cases[], neighbor_cases[], thread_cases[], communicator_cases[], one_sided_cases[], file_cases[], stencil_cases[],
    gradients_cases[], sort_cases[], symmetric_cases[];

/* The sample being taken. */
extern struct sample {
    long size;
    int variant;
    bool as_reference;
    unsigned seed; /* differs from sample to sample, so that stale data fails a check */
} sample;

extern int rank, ranks;
extern bool over_tcp;
extern const char *scratch_folder;

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char *file, int line, const char *condition);

/* What the program for each interface supplies. main.c, data.c and bare.c call no MPI. */
/* Prints a line for each case: its name, and in C also its most ranks, reference and sizes. */
void interface_list(void);
/* Joins the job, and sets `rank` and `ranks`. */
void interface_open(bool for_threads);
/* Prepares the case for the sample, calls `measure` once, and checks the data that arrived. */
void interface_run(const char *name);
/* A rank that finishes early may still hold messages that the others need. */
void interface_progress(void);
void interface_close(void);
__attribute__((weak)) void report_memory(void);

/* main.c: times `run`, which works as that of `struct steps` does. */
typedef long timed_work(long repeats, void *context);
void measure(timed_work *run, void *context);

/* data.c: buffers that last from sample to sample, and the patterns that go in them. */
enum buffer { SEND, RECEIVE, SCRATCH_OUT, SCRATCH_IN, BUFFERS };
void *buffer(enum buffer which, size_t bytes);
void fill_pattern(void *data, size_t bytes, int sender);
bool has_pattern(const void *data, size_t bytes, int sender);
void write_fresh(void *data, size_t bytes, long turn);
void read_fresh(const void *data, size_t bytes, long turn);

/* bare.c: what the hardware and the kernel allow, with no MPI. */
void bare_open(const char *shared_path);
void bare_send(const void *data, size_t bytes);
void bare_receive(void *data, size_t bytes);
void bare_exchange(const void *out, void *in, size_t bytes);
/* Calls `idle`, if there is one, while it waits. */
void bare_barrier(void (*idle)(void));
/* The largest of the ranks' values. */
double bare_max(double value);
/* The one-way time of a cache line between these CPUs, in nanoseconds. */
double bare_line_reading(const int cpus[2]);
double now_ns(void);

#endif
