/* A round of stress.c: a window's life. In each target, every origin has a slice of its own to
 * write and read back, and all of them update the counters and the tickets. */
#include "stress.h"

enum { COUNTERS = 3000, TICKETS = 8 * COUNTERS, SLICES = TICKETS + 8 };

typedef enum { FENCE, POST, LOCK, LOCK_ALL } Synchrony;

typedef struct {
    MPI_Win win;
    enum { ALLOCATED, ON_MALLOC, ON_ALLOC_MEM, DYNAMIC } kind;
    unsigned char *base;
    int most, slice, bytes;
    /* The displacement of each target's first byte. */
    MPI_Aint origins[MAX_RANKS];
} Window;

/* What one origin does to one target in one pass. Both can roll it. */
typedef struct {
    Layout layout;
    const unsigned char *data;
    int first_counter, counters;
} Access;

static Window window_new(Round *round)
{
    Window window = {.kind = below(&round->all, 4)};
    window.most = random_length(&round->all, round->most / round->size);
    window.slice = 3 * window.most + 64;
    window.bytes = SLICES + round->size * window.slice;
    if (window.kind == ALLOCATED)
        MPI_Win_allocate(window.bytes, 1, MPI_INFO_NULL, round->comm, &window.base, &window.win);
    else if (window.kind == ON_ALLOC_MEM)
        MPI_Alloc_mem(window.bytes, MPI_INFO_NULL, &window.base);
    else
        window.base = malloc(window.bytes);
    memset(window.base, 0, window.bytes);
    if (window.kind == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, round->comm, &window.win);
        MPI_Win_attach(window.win, window.base, window.bytes);
        MPI_Get_address(window.base, &window.origins[round->rank]);
    } else if (window.kind != ALLOCATED) {
        MPI_Win_create(window.base, window.bytes, 1, MPI_INFO_NULL, round->comm, &window.win);
    }
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, window.origins, 1, MPI_AINT, round->comm);
    return window;
}

static void window_free(Window *window)
{
    MPI_Win_free(&window->win);
    if (window->kind == ON_ALLOC_MEM)
        MPI_Free_mem(window->base);
    else if (window->kind != ALLOCATED)
        free(window->base);
}

static Access access_new(const Window *window, uint64_t name, int origin, int target)
{
    Dice dice = fork_dice(name, origin * MAX_RANKS + target);
    Access access = {.data = data_of(name, origin, target)};
    access.layout = layout_new(&dice, below(&dice, window->most + 1));
    access.first_counter = below(&dice, 4);
    access.counters = below(&dice, 2) ? 1 : below(&dice, COUNTERS - 4);
    return access;
}

/* Starts the writes to a target, or the read of what they wrote. */
static Buffer start_access(Round *round, const Window *window, const Access *access, int target,
                           int is_writing, uint64_t *ticket)
{
    static const uint64_t one = 1;
    const Layout *far = &access->layout;
    MPI_Aint start = window->origins[target], slice = start + SLICES + round->rank * window->slice;
    Buffer buffer = buffer_new(&round->own, far->length, is_writing ? access->data : NULL);
    if (!is_writing) {
        MPI_Get(ARGS(buffer), target, slice, far->count, far->type, window->win);
        return buffer;
    }
    if (below(&round->own, 4))
        MPI_Put(ARGS(buffer), target, slice, far->count, far->type, window->win);
    else
        MPI_Accumulate(ARGS(buffer), target, slice, far->count, far->type, MPI_REPLACE, window->win);
    MPI_Accumulate(access->data, access->counters, MPI_UINT64_T, target,
                   start + 8 * access->first_counter, access->counters, MPI_UINT64_T, MPI_SUM,
                   window->win);
    MPI_Fetch_and_op(&one, ticket, MPI_UINT64_T, target, start + TICKETS, MPI_SUM, window->win);
    return buffer;
}

/* One epoch, or one for each target, in which this rank accesses every target. */
static void access_all(Round *round, const Window *window, uint64_t name, int is_writing,
                       uint64_t *tickets)
{
    Synchrony synchrony = below(&round->all, 4);
    MPI_Win win = window->win;
    Access accesses[MAX_RANKS];
    Buffer buffers[MAX_RANKS];
    MPI_Group group;
    MPI_Win_get_group(win, &group);
    if (synchrony == FENCE)
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    else if (synchrony == POST)
        MPI_Win_post(group, 0, win), MPI_Win_start(group, 0, win);
    else if (synchrony == LOCK_ALL)
        MPI_Win_lock_all(0, win);
    for (int step = 0, first = below(&round->own, round->size); step < round->size; step++) {
        int target = (first + step) % round->size;
        accesses[target] = access_new(window, name, round->rank, target);
        if (synchrony == LOCK)
            MPI_Win_lock(below(&round->own, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, win);
        buffers[target] =
            start_access(round, window, &accesses[target], target, is_writing, &tickets[target]);
        if (synchrony >= LOCK && below(&round->own, 3) == 0)
            (below(&round->own, 2) ? MPI_Win_flush : MPI_Win_flush_local)(target, win);
        if (synchrony == LOCK)
            MPI_Win_unlock(target, win);
    }
    if (synchrony == FENCE)
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    else if (synchrony == POST)
        MPI_Win_complete(win), MPI_Win_wait(win);
    else if (synchrony == LOCK_ALL)
        MPI_Win_unlock_all(win);
    for (int target = 0; target < round->size; target++) {
        Access *access = &accesses[target];
        buffer_finish(&buffers[target], access->data, access->layout.length, "an origin's buffer");
        layout_free(&access->layout);
    }
    MPI_Group_free(&group);
    MPI_Barrier(round->comm);
}

/* Does to `model` what all origins have done to this rank's part of the window. */
static void model_writes(const Round *round, const Window *window, uint64_t name, uint64_t *model)
{
    for (int origin = 0; origin < round->size; origin++) {
        Access access = access_new(window, name, origin, round->rank);
        unsigned char *slice = (unsigned char *)model + SLICES + origin * window->slice;
        scatter(&access.layout, slice, access.data, access.layout.length);
        for (int at = 0; at < access.counters; at++)
            model[access.first_counter + at] += ((const uint64_t *)access.data)[at];
        model[COUNTERS]++;
        layout_free(&access.layout);
    }
}

/* Each target has given out the next `size` tickets, each once. */
static void check_tickets(const Round *round, uint64_t *tickets, int pass)
{
    for (int target = 0; target < round->size; target++) {
        CHECK_EQ(tickets[target] / round->size, pass);
        tickets[target] = 1 << tickets[target] % round->size;
    }
    MPI_Allreduce(MPI_IN_PLACE, tickets, round->size, MPI_UINT64_T, MPI_BOR, round->comm);
    for (int target = 0; target < round->size; target++)
        CHECK_EQ(tickets[target], (1 << round->size) - 1);
}

static void use_a_window(Round *round)
{
    Window window = window_new(round);
    uint64_t *model = calloc(1, window.bytes), tickets[MAX_RANKS];
    for (int pass = 0, passes = 1 + below(&round->all, 3); pass < passes; pass++) {
        uint64_t name = roll(&round->all);
        access_all(round, &window, name, 1, tickets);
        model_writes(round, &window, name, model);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, round->rank, 0, window.win);
        check_bytes(window.base, model, window.bytes, "a window");
        MPI_Win_unlock(round->rank, window.win);
        check_tickets(round, tickets, pass);
        access_all(round, &window, name, 0, tickets);
    }
    window_free(&window);
    free(model);
}
