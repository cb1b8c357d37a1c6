/* Two threads of each rank exchange bursts with their twins at once, timed per message. The size is a
 * message's bytes. */
#include "bench.h"

#include <pthread.h>

enum { THREADS = 2, BURST = 64 };
enum variant { ONE_COMMUNICATOR, A_COMMUNICATOR_EACH };

static struct thread {
    pthread_t id;
    MPI_Comm comm;
    int tag;
    long repeats;
    char *out, *in;
} threads[THREADS];

static void prepare(void)
{
    size_t each = BURST * sample.size;
    char *out = buffer(SEND, THREADS * each), *in = buffer(RECEIVE, THREADS * each);
    fill_pattern(out, THREADS * each, rank);
    for (int i = 0; i < THREADS; i++) {
        threads[i] = (struct thread){
            .comm = MPI_COMM_WORLD, .tag = 1 + i, .out = out + i * each, .in = in + i * each};
        if (sample.variant == A_COMMUNICATOR_EACH)
            MPI_Comm_dup(MPI_COMM_WORLD, &threads[i].comm);
    }
}

static void *exchange_bursts(void *argument)
{
    const struct thread *own = argument;
    const int size = sample.size, peer = 1 - rank;
    MPI_Request requests[2 * BURST];
    for (long turn = 0; turn < own->repeats; turn++) {
        for (int i = 0; i < BURST; i++)
            MPI_Irecv(own->in + i * size, size, MPI_BYTE, peer, own->tag, own->comm, &requests[i]);
        for (int i = 0; i < BURST; i++)
            MPI_Isend(own->out + i * size, size, MPI_BYTE, peer, own->tag, own->comm,
                      &requests[BURST + i]);
        MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

static long run(long repeats)
{
    for (int i = 0; i < THREADS; i++) {
        threads[i].repeats = repeats;
        REQUIRE(pthread_create(&threads[i].id, NULL, exchange_bursts, &threads[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i].id, NULL);
    return repeats * THREADS * BURST;
}

static void finish(void)
{
    REQUIRE(has_pattern(threads[0].in, THREADS * BURST * sample.size, 1 - rank));
    for (int i = 0; sample.variant == A_COMMUNICATOR_EACH && i < THREADS; i++)
        MPI_Comm_free(&threads[i].comm);
}

static const struct steps steps = {prepare, run, finish};

const struct bench_case thread_cases[] = {
    {"threads-together", SIZES(8, 3000), &steps, ONE_COMMUNICATOR},
    {"threads-apart", SIZES(8, 3000), &steps, A_COMMUNICATOR_EACH},
    {NULL},
};
