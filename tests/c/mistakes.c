/* `mistakes NAME` makes the mistake of that name on three ranks. Only `--check` finds most of them. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int in[8], out[24], is_odd_one;
static MPI_Request request;

static void call(void)
{
    if (is_odd_one)
        MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, WORLD);
    else
        MPI_Exscan(in, out, 1, MPI_INT, MPI_SUM, WORLD);
}

static void root(void)
{
    MPI_Bcast(in, 1, MPI_INT, is_odd_one ? 2 : 0, WORLD);
}

static void type(void)
{
    MPI_Allreduce(in, out, 2, is_odd_one ? MPI_FLOAT : MPI_INT, MPI_SUM, WORLD);
}

static void count(void)
{
    MPI_Ibcast(in, is_odd_one ? 3 : 2, MPI_INT, 0, WORLD, &request);
    MPI_Wait(&request, IGNORE);
}

static void op(void)
{
    MPI_Allreduce_init(in, out, 1, MPI_INT, is_odd_one ? MPI_MAX : MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Request_free(&request);
}

static void block(void)
{
    int counts[] = {1, 2, 2}, places[] = {0, 1, 3};
    MPI_Gatherv(in, counts[rank], is_odd_one ? MPI_UNSIGNED : MPI_INT, out, counts, places, MPI_INT, 0, WORLD);
}

/* So many messages go first that the quick paths would be in use. */
static void message_type(void)
{
    for (int i = 2000; i >= 0; i--) {
        if (rank == 0)
            MPI_Send(in, 2, MPI_INT, 1, i, WORLD);
        if (rank == 1)
            MPI_Recv(out, 4, i > 0 ? MPI_INT : MPI_FLOAT, MPI_ANY_SOURCE, i, WORLD, IGNORE);
    }
}

static void field_order(void)
{
    int lengths[] = {1, 1};
    MPI_Aint places[] = {0, 4};
    MPI_Datatype pair, fields[] = {MPI_INT, MPI_FLOAT, MPI_INT};
    MPI_Type_create_struct(2, lengths, places, fields + rank % 2, &pair);
    MPI_Type_commit(&pair);
    if (rank == 0)
        MPI_Send_init(in, 2, pair, 1, 0, WORLD, &request);
    else
        MPI_Recv_init(out, 2, pair, rank == 1 ? 0 : MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
}

static void buffering(void)
{
    MPI_Send(in, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
    MPI_Recv(out, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
}

static void leaked_send(void)
{
    if (rank == 0)
        MPI_Isend(in, 1, MPI_INT, 1, 9, WORLD, &request);
    if (rank == 1)
        MPI_Recv(out, 1, MPI_INT, 0, 9, WORLD, IGNORE);
    MPI_Barrier(WORLD);
}

static void leaked_collective(void)
{
    MPI_Ibarrier(MPI_COMM_SELF, &request);
    if (!is_odd_one)
        MPI_Wait(&request, IGNORE);
}

/* All of this is right: other layouts of the same types, a short message, bytes, a freed request. */
static void none(void)
{
    MPI_Datatype spread;
    MPI_Type_vector(2, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    MPI_Bcast(in, is_odd_one ? 1 : 2, is_odd_one ? spread : MPI_INT, 0, WORLD);
    MPI_Sendrecv(in, 3, MPI_INT, rank, 0, out, 4, spread, rank, 0, WORLD, IGNORE);
    MPI_Sendrecv(in, 1, MPI_2INT, rank, 0, out, 2, MPI_INT, rank, 0, WORLD, IGNORE);
    MPI_Isend(in, 2, MPI_INT, rank, 0, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Recv(out, 8, MPI_BYTE, rank, 0, WORLD, IGNORE);
    MPI_Type_free(&spread);
}

#define RUN(name) \
    if (strcmp(argv[1], #name) == 0) \
    name()

int main(int argc, char **argv)
{
    test_init();
    is_odd_one = rank == 2;
    RUN(call);
    RUN(root);
    RUN(type);
    RUN(count);
    RUN(op);
    RUN(block);
    RUN(message_type);
    RUN(field_order);
    RUN(buffering);
    RUN(leaked_send);
    RUN(leaked_collective);
    RUN(none);
    return test_done();
}
