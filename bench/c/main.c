/* Takes samples on the runner's orders.
 *
 *   bench list       prints a line for each case: name, most ranks, reference, sizes
 *   bench launch     initialises and finalises
 *   bench serve FOLDER SHARED_FILE CPU CPU shm|tcp single|multiple
 *
 * When serving, every rank connects to the socket FOLDER/orders and sleeps on it between samples,
 * so that several MPIs can stay alive and take turns. The order "NAME SIZE AS_REFERENCE TIME_BOX"
 * is answered with the time of one operation and the cache-line readings before and after it; the
 * order "reading" with one reading. All times are in nanoseconds.
 */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A rank that hangs must not outlive a runner that was interrupted. */
enum { SECONDS_TO_LIVE = 30 };

static const struct group {
    const struct bench_case *cases;
    bool pair_only;
} groups[] = {
    {pair_cases, true},
    {matching_cases, true},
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

struct sample sample;
int rank, ranks;
bool over_tcp;
const char *scratch_folder;

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d: %s is false\n", file, line, rank, condition);
    exit(1);
}

static void list_cases(void)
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

/* A rank that finishes early may still hold messages that the others need. */
static void make_progress(void)
{
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
}

/* From the first rank's start to the last rank's end. */
static double time_batch(const struct steps *steps, long repeats, long *operations)
{
    bare_barrier(make_progress);
    double start = now_ns();
    *operations = steps->run(repeats);
    double end = now_ns();
    bare_barrier(make_progress);
    return bare_max(end) + bare_max(-start);
}

/* Batches grow until one fills the time box. That one is the sample; the others warmed up. */
static void take_sample(const struct steps *steps, double box, const int cpus[2], int runner)
{
    enum { MOST_GROWTH = 20 };
    long repeats = 1, operations;
    double before;
    steps->prepare();
    double elapsed = time_batch(steps, repeats, &operations);
    do {
        double growth = box / elapsed;
        if (growth > 1)
            repeats = repeats * (growth < MOST_GROWTH ? growth : MOST_GROWTH) + 0.5;
        before = bare_line_reading(cpus);
        elapsed = time_batch(steps, repeats, &operations);
    } while (elapsed < box * 0.6);
    double after = bare_line_reading(cpus);
    steps->finish();
    bare_barrier(make_progress);
    dprintf(runner, "%f %f %f\n", elapsed / operations, before, after);
}

static int connect_to_runner(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/orders", scratch_folder);
    int runner = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(connect(runner, (struct sockaddr *)&address, sizeof address) == 0);
    return runner;
}

static void obey(const char *order, const int cpus[2], int runner)
{
    if (strcmp(order, "reading\n") == 0) {
        dprintf(runner, "%f\n", bare_line_reading(cpus));
        return;
    }
    char name[64];
    int as_reference;
    double box;
    REQUIRE(sscanf(order, "%63s %ld %d %lf", name, &sample.size, &as_reference, &box) == 4);
    const struct bench_case *c = find_case(name);
    REQUIRE(c);
    sample.variant = c->variant;
    sample.as_reference = as_reference;
    sample.seed++;
    take_sample(c->steps, box, cpus, runner);
}

static void serve(char **args)
{
    scratch_folder = args[0];
    const char *shared_path = args[1], *device = args[4], *level = args[5];
    const int cpus[2] = {atoi(args[2]), atoi(args[3])};
    int wanted = strcmp(level, "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    REQUIRE(provided >= wanted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    REQUIRE(ranks > 1);
    over_tcp = strcmp(device, "tcp") == 0;
    bare_open(shared_path);

    int runner = connect_to_runner();
    FILE *orders = fdopen(runner, "r");
    char order[128];
    while (alarm(0), fgets(order, sizeof order, orders)) {
        alarm(SECONDS_TO_LIVE);
        obey(order, cpus, runner);
    }
    alarm(SECONDS_TO_LIVE);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    alarm(SECONDS_TO_LIVE);
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        list_cases();
    } else if (argc == 2 && strcmp(argv[1], "launch") == 0) {
        MPI_Init(NULL, NULL);
        MPI_Finalize();
    } else if (argc == 8 && strcmp(argv[1], "serve") == 0) {
        serve(argv + 2);
    } else {
        fprintf(stderr, "%s is started by `cargo xtask bench`\n", argv[0]);
        return 2;
    }
    return 0;
}
