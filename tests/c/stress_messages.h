/* A round of stress.c: a burst of messages, whose plan every rank knows. */
#include "stress.h"

enum { MAX_MESSAGES = 300, TAGS = 5, BURST_BYTES = 6 << 20 };

typedef struct {
    int from, to, tag, length, has_come;
    const unsigned char *data;
} Message;

typedef struct {
    Message messages[MAX_MESSAGES];
    int count, longest;
    /* Receives for tags below this many take any source. */
    int open_tags;
    int allows_any_tag;
    /* Otherwise all sends start first. Whatever comes second may block. */
    int receives_first;
} Burst;

typedef struct {
    int count;
    Buffer buffers[MAX_MESSAGES];
    MPI_Request requests[MAX_MESSAGES];
    MPI_Status statuses[MAX_MESSAGES];
    /* The message that each is for. A wildcard may give a receive another. */
    const Message *planned[MAX_MESSAGES];
    int tags[MAX_MESSAGES];
} Side;

static void plan_burst(Round *round, Burst *burst, int first_tag, int is_shared)
{
    Dice *dice = &round->all;
    int count = 1 + below(dice, below(dice, 4) ? 24 : MAX_MESSAGES);
    int sink = below(dice, 3) ? -1 : below(dice, round->size);
    burst->open_tags = below(dice, 2) ? 0 : below(dice, TAGS + 1);
    burst->allows_any_tag = !is_shared && burst->open_tags % TAGS == 0 && below(dice, 2);
    burst->receives_first = below(dice, 2);
    int most = burst->open_tags ? BURST_BYTES / count : BURST_BYTES;
    for (int total = 0; burst->count < count && total < BURST_BYTES; burst->count++) {
        Message *message = &burst->messages[burst->count];
        message->from = below(dice, round->size);
        message->to = sink < 0 ? below(dice, round->size) : sink;
        message->tag = first_tag + below(dice, TAGS);
        message->length = random_length(dice, most < round->most ? most : round->most);
        message->data = noise + below(dice, MAX_BYTES);
        total += message->length;
        if (message->length > burst->longest)
            burst->longest = message->length;
    }
}

static void start_send(Round *round, const Burst *burst, const Message *message, Side *sends)
{
    int at = sends->count++, to = message->to, tag = message->tag;
    Buffer buffer = sends->buffers[at] = buffer_new(&round->own, message->length, message->data);
    MPI_Request *request = &sends->requests[at];
    sends->planned[at] = message;
    *request = MPI_REQUEST_NULL;
    switch (below(&round->own, burst->receives_first ? 10 : 5)) {
    case 0:
        MPI_Issend(ARGS(buffer), to, tag, round->comm, request);
        break;
    case 1:
        MPI_Send_init(ARGS(buffer), to, tag, round->comm, request);
        MPI_Start(request);
        break;
    case 2 ... 4:
        MPI_Isend(ARGS(buffer), to, tag, round->comm, request);
        break;
    case 5:
        MPI_Ssend(ARGS(buffer), to, tag, round->comm);
        break;
    default:
        MPI_Send(ARGS(buffer), to, tag, round->comm);
    }
}

static void start_receive(Round *round, const Burst *burst, const Message *message, Side *receives)
{
    int at = receives->count++, is_open = message->tag % TAGS < burst->open_tags;
    int from = is_open ? MPI_ANY_SOURCE : message->from;
    int any_tag = burst->allows_any_tag && (is_open || below(&round->own, 2));
    int tag = receives->tags[at] = any_tag ? MPI_ANY_TAG : message->tag;
    int room = is_open ? burst->longest : message->length + below(&round->own, 2) * 100;
    Buffer buffer = receives->buffers[at] = buffer_new(&round->own, room, NULL);
    MPI_Request *request = &receives->requests[at];
    MPI_Status *status = &receives->statuses[at];
    MPI_Message matched;
    *request = MPI_REQUEST_NULL;
    switch (below(&round->own, burst->receives_first ? 4 : 10)) {
    case 0:
        MPI_Recv_init(ARGS(buffer), from, tag, round->comm, request);
        MPI_Start(request);
        break;
    case 1 ... 3:
        MPI_Irecv(ARGS(buffer), from, tag, round->comm, request);
        break;
    case 4:
        MPI_Mprobe(from, tag, round->comm, &matched, MPI_STATUS_IGNORE);
        MPI_Imrecv(ARGS(buffer), &matched, request);
        break;
    case 5:
        MPI_Probe(from, tag, round->comm, status);
        MPI_Recv(ARGS(buffer), status->MPI_SOURCE, status->MPI_TAG, round->comm, status);
        break;
    default:
        MPI_Recv(ARGS(buffer), from, tag, round->comm, status);
    }
}

/* Keeps the statuses of the receives that blocked, and frees persistent requests. */
static void complete_side(Round *round, Side *side)
{
    MPI_Status statuses[MAX_MESSAGES];
    int was_started[MAX_MESSAGES];
    for (int at = 0; at < side->count; at++)
        was_started[at] = side->requests[at] != MPI_REQUEST_NULL;
    complete(&round->own, side->count, side->requests, statuses);
    for (int at = 0; at < side->count; at++) {
        if (was_started[at])
            side->statuses[at] = statuses[at];
        if (side->requests[at] != MPI_REQUEST_NULL)
            MPI_Request_free(&side->requests[at]);
    }
}

/* Messages do not overtake, so each receive has the earliest that fits from its sender. */
static void check_receives(const Round *round, Burst *burst, Side *receives)
{
    for (int at = 0; at < receives->count; at++) {
        MPI_Status *status = &receives->statuses[at];
        int tag = receives->tags[at];
        Message *message = burst->messages;
        while (message->has_come || message->to != round->rank ||
               message->from != status->MPI_SOURCE || (tag != MPI_ANY_TAG && message->tag != tag))
            CHECK(++message < burst->messages + burst->count);
        message->has_come = 1;
        int length;
        MPI_Get_elements(status, receives->buffers[at].layout.type, &length);
        CHECK_EQ(status->MPI_TAG, message->tag);
        CHECK_EQ(length, message->length);
        buffer_finish(&receives->buffers[at], message->data, length, "a message");
    }
}

/* If threads share the communicator, each has its own tags, which start at `first_tag`.
 * Returns whether a barrier must keep later messages from this round's wildcards. */
static int exchange_messages(Round *round, int first_tag, int is_shared)
{
    Burst *burst = calloc(1, sizeof *burst);
    Side *sends = calloc(1, sizeof *sends), *receives = calloc(1, sizeof *receives);
    plan_burst(round, burst, first_tag, is_shared);
    for (int pass = 0; pass < 2; pass++) {
        int is_receiving = pass != burst->receives_first;
        for (Message *it = burst->messages; it < burst->messages + burst->count; it++)
            if (is_receiving && it->to == round->rank)
                start_receive(round, burst, it, receives);
            else if (!is_receiving && it->from == round->rank)
                start_send(round, burst, it, sends);
    }
    complete_side(round, sends);
    for (int at = 0; at < sends->count; at++) {
        const Message *message = sends->planned[at];
        buffer_finish(&sends->buffers[at], message->data, message->length, "a send buffer");
    }
    complete_side(round, receives);
    check_receives(round, burst, receives);
    int took_any_source = burst->open_tags > 0;
    free(burst), free(sends), free(receives);
    return took_any_source;
}
