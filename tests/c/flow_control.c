/* A slow receiver's memory stays within its budget, and that keeps no message from being matched. */
#include "check.h"

#include <sys/resource.h>

enum { MESSAGE = 2000, SENDS = 100000, BUDGET_MB = 64 };

static char data[MESSAGE];
static int numbers[SENDS];
static MPI_Request requests[SENDS];

static long peak_mb(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

/* All 200 MB are on offer before the receiver asks for the last. */
static void last_is_received_first(void)
{
    MPI_Datatype numbered;
    MPI_Type_vector(MESSAGE / sizeof(int), 1, 0, MPI_INT, &numbered);
    MPI_Type_commit(&numbered);
    for (int tag = 0; rank == 0 && tag < SENDS; tag++) {
        numbers[tag] = tag;
        MPI_Isend(&numbers[tag], 1, numbered, 1, tag, MPI_COMM_WORLD, &requests[tag]);
    }
    if (rank == 0)
        for (int tag = 0; tag < SENDS; tag++)
            MPI_Wait(&requests[tag], MPI_STATUS_IGNORE);
    for (int i = 0; rank == 1 && i < SENDS; i++) {
        int tag = (i + SENDS - 1) % SENDS, last;
        MPI_Recv(data, MESSAGE / sizeof(int), MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        memcpy(&last, data + MESSAGE - sizeof last, sizeof last);
        CHECK_EQ(last, tag);
    }
    MPI_Type_free(&numbered);
}

int main(void)
{
    test_init();
    long before = peak_mb();
    last_is_received_first();
    /* The envelopes of those past the budget take room too. */
    if (rank == 1 && peak_mb() - before > 2 * BUDGET_MB)
        FAIL("the receiver grew by %ld MB", peak_mb() - before);
    return test_done();
}
