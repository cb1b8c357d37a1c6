/* The C interface, which has every case. */
#include "bench.h"

#include <stdio.h>

static const struct group {
    const struct bench_case *cases;
    bool pair_only;
} groups[] = {
    {pair_cases, true},
    {matching_cases, true},
    {thread_cases, true},
    {exchange_cases, false},
    {datatype_cases, true},
    {collective_cases, false},
    {neighbor_cases, false},
    {communicator_cases, false},
    {one_sided_cases, false},
    {symmetric_cases, false},
    {file_cases, false},
    {stencil_cases, false},
    {gradients_cases, false},
    {sort_cases, false},
    {NULL, false},
};

void interface_list(void)
{
    static const char *const references[] = {
        [NO_REFERENCE] = "none", [BARE_PAIR] = "bare-pair", [BARE] = "bare", [BY_HAND] = "by-hand"};
    for (const struct group *group = groups; group->cases; group++)
        for (const struct bench_case *c = group->cases; c->name; c++) {
            printf("%s %s %s", c->name, group->pair_only ? "pair" : "any", references[c->reference]);
            for (const long *size = c->sizes; *size != END_OF_SIZES; size++)
                printf(" %ld", *size);
            putchar('\n');
        }
}

static const struct bench_case *find_case(const char *name)
{
    for (const struct group *group = groups; group->cases; group++)
        for (const struct bench_case *c = group->cases; c->name; c++)
            if (strcmp(c->name, name) == 0)
                return c;
    return NULL;
}

static long run_steps(long repeats, void *steps)
{
    return ((const struct steps *)steps)->run(repeats);
}

void interface_run(const char *name)
{
    const struct bench_case *c = find_case(name);
    REQUIRE(c);
    sample.variant = c->variant;
    c->steps->prepare();
    measure(run_steps, (void *)c->steps);
    c->steps->finish();
}

void interface_open(bool for_threads)
{
    int wanted = for_threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    REQUIRE(provided >= wanted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
}

void interface_progress(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

void interface_close(void)
{
    MPI_Finalize();
}
