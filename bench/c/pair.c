/* Messages between two ranks: ping-pongs, timed one way, and windows, timed per message.
 * The size is a message's bytes. */
#include "bench.h"

enum { TAG = 1, ACK_TAG };
enum { MOST_IN_WINDOW = 64, WINDOW_BYTES = 8 << 20 };

enum variant {
    FRESH = 1 << 0, /* the sender writes every byte first, and the receiver reads every byte */
    ALLOC_MEM = 1 << 1,
    WILDCARD = 1 << 2,
    PROBE = 1 << 3,
    SYNCHRONOUS = 1 << 4,
    PERSISTENT = 1 << 5,
    BLOCKING = 1 << 6, /* in a window, MPI_Send and MPI_Recv */
    MATCHED_PROBE = 1 << 7,
    UNEXPECTED = 1 << 8, /* in a window, no receive is posted before its message has come */
    STREAM = 1 << 9,     /* on a stream's communicator, or else on a duplicate */
};

static char *out, *in;
static int peer, messages;
static MPI_Comm comm;
static MPI_Request persistent_send, persistent_receive;

static bool is(enum variant variant)
{
    return sample.variant & variant;
}

/* Of the peers only MPICH has streams, and by default it has no channel to give them. */
#ifdef MPIR_VERSION
static MPIX_Stream stream;
#endif

static void open_stream(void)
{
#ifdef MPIR_VERSION
    MPIX_Stream_create(MPI_INFO_NULL, &stream);
    MPIX_Stream_comm_create(MPI_COMM_WORLD, stream, &comm);
#else
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
#endif
}

static void close_stream(void)
{
    MPI_Comm_free(&comm);
#ifdef MPIR_VERSION
    MPIX_Stream_free(&stream);
#endif
}

static void prepare(int count)
{
    comm = MPI_COMM_WORLD;
    if (is(STREAM))
        open_stream();
    messages = count;
    peer = 1 - rank;
    size_t bytes = messages * sample.size;
    if (is(ALLOC_MEM)) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &out);
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &in);
    } else {
        out = buffer(SEND, bytes);
        in = buffer(RECEIVE, bytes);
    }
    if (!is(FRESH))
        fill_pattern(out, bytes, rank);
    if (is(PERSISTENT)) {
        MPI_Send_init(out, bytes, MPI_BYTE, peer, TAG, comm, &persistent_send);
        MPI_Recv_init(in, bytes, MPI_BYTE, peer, TAG, comm, &persistent_receive);
    }
}

static void finish(bool received)
{
    if (received && !is(FRESH))
        REQUIRE(has_pattern(in, messages * sample.size, peer));
    if (is(ALLOC_MEM)) {
        MPI_Free_mem(out);
        MPI_Free_mem(in);
    }
    if (is(PERSISTENT)) {
        MPI_Request_free(&persistent_send);
        MPI_Request_free(&persistent_receive);
    }
    if (is(STREAM))
        close_stream();
}

static void start_and_wait(MPI_Request *request)
{
    MPI_Start(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static inline void send_one(char *data, long turn)
{
    if (is(FRESH))
        write_fresh(data, sample.size, turn);
    if (sample.as_reference && is(SYNCHRONOUS))
        bare_send(data, sample.size), bare_receive(&(char){0}, 1);
    else if (sample.as_reference)
        bare_send(data, sample.size);
    else if (is(PERSISTENT))
        start_and_wait(&persistent_send);
    else if (is(SYNCHRONOUS))
        MPI_Ssend(data, sample.size, MPI_BYTE, peer, TAG, comm);
    else
        MPI_Send(data, sample.size, MPI_BYTE, peer, TAG, comm);
}

static inline void receive_one(char *data, long turn)
{
    int source = is(WILDCARD) ? MPI_ANY_SOURCE : peer, tag = is(WILDCARD) ? MPI_ANY_TAG : TAG;
    int count = sample.size;
    MPI_Message message;
    if (is(PROBE | MATCHED_PROBE) && !sample.as_reference) {
        MPI_Status status;
        is(PROBE) ? MPI_Probe(source, tag, comm, &status)
                  : MPI_Mprobe(source, tag, comm, &message, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
    }
    if (sample.as_reference && is(SYNCHRONOUS))
        bare_receive(data, count), bare_send(&(char){0}, 1);
    else if (sample.as_reference)
        bare_receive(data, count);
    else if (is(MATCHED_PROBE))
        MPI_Mrecv(data, count, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    else if (is(PERSISTENT))
        start_and_wait(&persistent_receive);
    else
        MPI_Recv(data, count, MPI_BYTE, source, tag, comm, MPI_STATUS_IGNORE);
    if (is(FRESH))
        read_fresh(data, count, turn);
}

static void prepare_ping_pong(void)
{
    prepare(1);
}

static long run_ping_pong(long repeats)
{
    for (long turn = 0; turn < 2 * repeats; turn++)
        if (turn % 2 == rank)
            send_one(out, turn);
        else
            receive_one(in, turn);
    return 2 * repeats;
}

static void finish_ping_pong(void)
{
    finish(true);
}

static void prepare_window(void)
{
    long fit = WINDOW_BYTES / (sample.size + 1);
    prepare(fit > MOST_IN_WINDOW ? MOST_IN_WINDOW : fit < 2 ? 2 : fit);
}

static void send_window(long turn)
{
    MPI_Request requests[MOST_IN_WINDOW];
    if (is(BLOCKING) || sample.as_reference) {
        for (int i = 0; i < messages; i++)
            send_one(out + i * sample.size, turn + i);
        return;
    }
    for (int i = 0; i < messages; i++) {
        char *data = out + i * sample.size;
        if (is(FRESH))
            write_fresh(data, sample.size, turn + i);
        MPI_Isend(data, sample.size, MPI_BYTE, peer, TAG, comm, &requests[i]);
    }
    if (is(UNEXPECTED))
        MPI_Send(NULL, 0, MPI_BYTE, peer, ACK_TAG, comm);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
}

static void receive_window(long turn)
{
    MPI_Request requests[MOST_IN_WINDOW];
    if (is(BLOCKING) || sample.as_reference) {
        for (int i = 0; i < messages; i++)
            receive_one(in + i * sample.size, turn + i);
        return;
    }
    if (is(UNEXPECTED))
        MPI_Recv(NULL, 0, MPI_BYTE, peer, ACK_TAG, comm, MPI_STATUS_IGNORE);
    for (int i = 0; i < messages; i++)
        MPI_Irecv(in + i * sample.size, sample.size, MPI_BYTE, peer, TAG, comm,
                  &requests[i]);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; is(FRESH) && i < messages; i++)
        read_fresh(in + i * sample.size, sample.size, turn + i);
}

static void acknowledge_window(void)
{
    char ack = 0;
    if (sample.as_reference && rank == 0)
        bare_receive(&ack, 1);
    else if (sample.as_reference)
        bare_send(&ack, 1);
    else if (rank == 0)
        MPI_Recv(&ack, 1, MPI_BYTE, peer, ACK_TAG, comm, MPI_STATUS_IGNORE);
    else
        MPI_Send(&ack, 1, MPI_BYTE, peer, ACK_TAG, comm);
}

static long run_window(long repeats)
{
    for (long turn = 0; turn < repeats; turn++) {
        if (rank == 0)
            send_window(turn);
        else
            receive_window(turn);
        acknowledge_window();
    }
    return repeats * messages;
}

static void finish_window(void)
{
    finish(rank == 1);
}

static const struct steps ping_pong = {prepare_ping_pong, run_ping_pong, finish_ping_pong},
                          window = {prepare_window, run_window, finish_window};

#define MIDDLE_SIZES 200, 1000, 3000, 8192, 20001, 48000, 131072, 700000, 4194304

const struct bench_case pair_cases[] = {
    {"latency", SIZES(0, 8, 40, MIDDLE_SIZES, 20000001, 67108864), &ping_pong, 0, BARE},
    {"latency-fresh", SIZES(8, MIDDLE_SIZES, 67108864), &ping_pong, FRESH, BARE},
    {"latency-alloc-mem", SIZES(48000, 700000), &ping_pong, ALLOC_MEM, BARE},
    {"latency-wildcard", SIZES(8, 20001), &ping_pong, WILDCARD, BARE},
    {"latency-probe", SIZES(8, 48000), &ping_pong, PROBE, BARE},
    {"latency-mprobe", SIZES(8, 20001), &ping_pong, MATCHED_PROBE, BARE},
    {"latency-ssend", SIZES(8, 20001), &ping_pong, SYNCHRONOUS, BARE},
    {"latency-persistent", SIZES(8, 20001), &ping_pong, PERSISTENT, BARE},
    {"latency-stream", SIZES(8), &ping_pong, STREAM, BARE},
    {"window", SIZES(0, 8, MIDDLE_SIZES, 67108864), &window, 0, BARE},
    {"window-fresh", SIZES(3000, 48000, 700000), &window, FRESH, BARE},
    {"window-alloc-mem", SIZES(48000, 700000), &window, ALLOC_MEM, BARE},
    {"window-unexpected", SIZES(8, 3000, 48000), &window, UNEXPECTED, BARE},
    {"window-stream", SIZES(8), &window, STREAM, BARE},
    {"window-blocking", SIZES(8, 3000), &window, BLOCKING, BARE},
    {NULL},
};
