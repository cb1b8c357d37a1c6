/* Takes samples on the runner's orders, through whichever interface it is linked with.
 *
 *   bench list       prints a line for each case
 *   bench launch     initialises and finalises
 *   bench memory     prints the bytes that a rank has in use after some traffic (only in C)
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
enum { SECONDS_TO_LIVE = 120 };

struct sample sample;
int rank, ranks;
bool over_tcp;
const char *scratch_folder;

static int cpus[2];
static double box;
static struct {
    double time, before, after;
} result;

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d: %s is false\n", file, line, rank, condition);
    exit(1);
}

/* From the first rank's start to the last rank's end. */
static double time_batch(timed_work *run, void *context, long repeats, long *operations)
{
    bare_barrier(interface_progress);
    double start = now_ns();
    *operations = run(repeats, context);
    double end = now_ns();
    bare_barrier(interface_progress);
    return bare_max(end) + bare_max(-start);
}

/* Batches grow until one fills the time box. That one is the sample; the others warmed up. */
void measure(timed_work *run, void *context)
{
    enum { MOST_GROWTH = 20 };
    long repeats = 1, operations;
    double elapsed = time_batch(run, context, repeats, &operations);
    do {
        double growth = box / elapsed;
        if (growth > 1)
            repeats = repeats * (growth < MOST_GROWTH ? growth : MOST_GROWTH) + 0.5;
        result.before = bare_line_reading(cpus);
        elapsed = time_batch(run, context, repeats, &operations);
    } while (elapsed < box * 0.6);
    result.after = bare_line_reading(cpus);
    result.time = elapsed / operations;
}

static int connect_to_runner(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/orders", scratch_folder);
    int runner = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(connect(runner, (struct sockaddr *)&address, sizeof address) == 0);
    return runner;
}

static void obey(const char *order, int runner)
{
    if (strcmp(order, "reading\n") == 0) {
        dprintf(runner, "%f\n", bare_line_reading(cpus));
        return;
    }
    char name[64];
    int as_reference;
    REQUIRE(sscanf(order, "%63s %ld %d %lf", name, &sample.size, &as_reference, &box) == 4);
    sample.as_reference = as_reference;
    sample.seed++;
    interface_run(name);
    bare_barrier(interface_progress);
    dprintf(runner, "%f %f %f\n", result.time, result.before, result.after);
}

static void serve(char **args)
{
    scratch_folder = args[0];
    const char *shared_path = args[1], *device = args[4], *level = args[5];
    cpus[0] = atoi(args[2]);
    cpus[1] = atoi(args[3]);
    interface_open(strcmp(level, "multiple") == 0);
    REQUIRE(ranks > 1);
    over_tcp = strcmp(device, "tcp") == 0;
    bare_open(shared_path);

    int runner = connect_to_runner();
    FILE *orders = fdopen(runner, "r");
    char order[128];
    while (alarm(0), fgets(order, sizeof order, orders)) {
        alarm(SECONDS_TO_LIVE);
        obey(order, runner);
    }
    alarm(SECONDS_TO_LIVE);
    interface_close();
}

int main(int argc, char **argv)
{
    alarm(SECONDS_TO_LIVE);
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        interface_list();
    } else if (argc == 2 && strcmp(argv[1], "launch") == 0) {
        interface_open(false);
        interface_close();
    } else if (argc == 2 && strcmp(argv[1], "memory") == 0 && report_memory) {
        interface_open(false);
        report_memory();
        interface_close();
    } else if (argc == 8 && strcmp(argv[1], "serve") == 0) {
        serve(argv + 2);
    } else {
        fprintf(stderr, "%s is started by `cargo xtask bench`\n", argv[0]);
        return 2;
    }
    return 0;
}
