/* The memory of a rank that has talked to all the others, and at length to its neighbours. */
#include "bench.h"

#include <stdio.h>

enum { TURNS = 100, LONG = 48000 };

/* A page that several processes map counts for each by its share. */
static double bytes_in_use(void)
{
    FILE *totals = fopen("/proc/self/smaps_rollup", "r");
    REQUIRE(totals);
    char line[256];
    double kilobytes = 0;
    while (fgets(line, sizeof line, totals) && sscanf(line, "Pss: %lf", &kilobytes) != 1)
        continue;
    fclose(totals);
    REQUIRE(kilobytes > 0);
    return kilobytes * 1024;
}

void report_memory(void)
{
    char *out = buffer(SEND, LONG), *in = buffer(RECEIVE, LONG);
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    MPI_Alltoall(out, 8, MPI_BYTE, in, 8, MPI_BYTE, MPI_COMM_WORLD);
    for (int turn = 0; turn < TURNS; turn++)
        MPI_Sendrecv(out, LONG, MPI_BYTE, turn % 2 ? next : previous, 0, in, LONG, MPI_BYTE,
                     turn % 2 ? previous : next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    double own = bytes_in_use(), total;
    MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%f\n", total / ranks);
}
