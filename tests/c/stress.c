/* stress SEED SECONDS THREADS
 *
 * Random messages, collectives, windows and communicators on up to THREADS threads, with all data
 * checked. It works in episodes, each a function of its seed, counting up from SEED. A failure
 * names its episode, and `stress THAT 0 THREADS` runs that one alone. A run of hundreds of episodes
 * also fails if memory, mappings or descriptors grow.
 */
#include "stress_collectives.h"
#include "stress_windows.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { MAX_THREADS = 8, COMMUNICATORS = 3, ROUNDS = 60, SECONDS_TO_HANG = 300 };
enum { EPISODES_TO_SETTLE = 200 };

typedef struct {
    pthread_t thread;
    int number, most;
    Dice dice;
    /* The first is a duplicate of the world, and the others come from it. */
    MPI_Comm comms[COMMUNICATORS];
} Worker;

/* For a failure to print. */
static char episode_note[64];

static void name_the_episode(void)
{
    (void)!write(STDERR_FILENO, episode_note, strlen(episode_note));
}

/* The alarm means a hang. SIGTERM comes when another rank has failed. */
static void end_on(int signal_number)
{
    name_the_episode();
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static Round round_on(MPI_Comm comm, Worker *worker)
{
    Round round = {.comm = comm, .most = worker->most, .all = roll(&worker->dice)};
    round.own = fork_dice(round.all, rank + 1);
    MPI_Comm_rank(comm, &round.rank);
    MPI_Comm_size(comm, &round.size);
    return round;
}

/* The members are who the communicator's group says. */
static void check_members(MPI_Comm comm)
{
    int members, ranks[MAX_RANKS], found[MAX_RANKS], expected[MAX_RANKS];
    MPI_Group group, world;
    MPI_Comm_size(comm, &members);
    for (int at = 0; at < members; at++)
        ranks[at] = at;
    MPI_Comm_group(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, members, ranks, world, expected);
    MPI_Allgather(&rank, 1, MPI_INT, found, 1, MPI_INT, comm);
    check_bytes(found, expected, members * sizeof(int), "the members");
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

static MPI_Comm merge_halves(Round *round)
{
    int is_odd = round->rank % 2;
    MPI_Comm half, across, merged;
    MPI_Comm_split(round->comm, is_odd, 0, &half);
    MPI_Intercomm_create(half, 0, round->comm, !is_odd, TAGS, &across);
    MPI_Intercomm_merge(across, is_odd == below(&round->all, 2), &merged);
    MPI_Comm_free(&half);
    MPI_Comm_free(&across);
    return merged;
}

static MPI_Comm derive(Round round)
{
    MPI_Comm made;
    MPI_Request request;
    int key = below(&round.own, 4);
    switch (below(&round.all, round.size > 1 ? 7 : 6)) {
    case 0:
        MPI_Comm_dup(round.comm, &made);
        break;
    case 1:
        MPI_Comm_idup(round.comm, &made, &request);
        await_collective(&round, &request);
        break;
    case 2:
        MPI_Comm_split_type(round.comm, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &made);
        break;
    case 3:
        MPI_Cart_create(round.comm, 1, &round.size, (int[]){1}, 1, &made);
        break;
    case 4 ... 5:
        MPI_Comm_split(round.comm, below(&round.own, 2), key, &made);
        break;
    default:
        made = merge_halves(&round);
    }
    check_members(made);
    return made;
}

static void take_a_round(Worker *worker)
{
    int slot = below(&worker->dice, COMMUNICATORS), kind = below(&worker->dice, 20);
    Round round = round_on(worker->comms[slot], worker);
    /* A rank that is late finds messages waiting, and lets the others fall asleep. */
    if (below(&round.own, 200) == 0)
        usleep(below(&round.own, 8000));
    if (kind < 6) {
        if (exchange_messages(&round, 0, 0))
            MPI_Barrier(round.comm);
    } else if (kind < 8) {
        round = round_on(MPI_COMM_WORLD, worker);
        if (exchange_messages(&round, TAGS * worker->number, 1))
            MPI_Barrier(worker->comms[0]);
    } else if (kind < 10) {
        broadcast(&round);
    } else if (kind < 13) {
        reduce(&round);
    } else if (kind < 16) {
        move_blocks(&round);
    } else if (kind < 18) {
        use_a_window(&round);
    } else if (slot == 0) {
        COLLECTIVE(&round, MPI_Barrier, MPI_Ibarrier, round.comm);
    } else {
        MPI_Comm made = derive(round_on(worker->comms[below(&worker->dice, slot)], worker));
        MPI_Comm_free(&worker->comms[slot]);
        worker->comms[slot] = made;
    }
}

static void *work(void *argument)
{
    Worker *worker = argument;
    for (int slot = 1; slot < COMMUNICATORS; slot++)
        worker->comms[slot] = derive(round_on(worker->comms[0], worker));
    for (int round = 0; round < ROUNDS; round++)
        take_a_round(worker);
    for (int slot = 0; slot < COMMUNICATORS; slot++)
        MPI_Comm_free(&worker->comms[slot]);
    return NULL;
}

static void run_episode(Dice dice, int most_threads)
{
    Worker workers[MAX_THREADS];
    int threads = 1 + below(&dice, most_threads);
    /* Small operations follow each other closely, and so meet more races. */
    int most = (int[]){100, 100, 5000, 5000, 150000, MAX_BYTES}[below(&dice, 6)];
    for (int number = 0; number < threads; number++) {
        workers[number] = (Worker){.number = number, .most = most, .dice = roll(&dice)};
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[number].comms[0]);
    }
    for (int number = 1; number < threads; number++)
        CHECK_EQ(pthread_create(&workers[number].thread, NULL, work, &workers[number]), 0);
    work(&workers[0]);
    for (int number = 1; number < threads; number++)
        pthread_join(workers[number].thread, NULL);
}

enum { HEAP, SHARED, MAPPINGS, DESCRIPTORS, MEASURES };

static void raise_peak(long *peak, long value)
{
    *peak = value > *peak ? value : *peak;
}

static void measure(long peaks[MEASURES])
{
    struct mallinfo2 heap = mallinfo2();
    long shared = 0, mappings = 0, descriptors = 0;
    char line[4400];
    FILE *status = fopen("/proc/self/status", "r"), *maps = fopen("/proc/self/maps", "r");
    DIR *open_files = opendir("/proc/self/fd");
    while (fgets(line, sizeof line, status))
        sscanf(line, "RssShmem: %ld", &shared);
    while (fgets(line, sizeof line, maps))
        mappings++;
    while (readdir(open_files))
        descriptors++;
    fclose(status), fclose(maps), closedir(open_files);
    raise_peak(&peaks[HEAP], (heap.uordblks + heap.hblkhd) >> 10);
    raise_peak(&peaks[SHARED], shared);
    raise_peak(&peaks[MAPPINGS], mappings);
    raise_peak(&peaks[DESCRIPTORS], descriptors);
}

/* Pools and queues keep the size of their worst moment, so a later peak may be a little higher. */
static void check_flat(long peaks[2][MEASURES])
{
    const char *names[] = {"KB of heap", "KB of shared memory", "mappings", "descriptors"};
    const long slack[] = {1 << 10, 16 << 10, 16, 8};
    MPI_Allreduce(MPI_IN_PLACE, peaks, 2 * MEASURES, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    for (int at = 0; at < MEASURES && rank == 0; at++) {
        printf("%s: %ld in the first half, %ld in the second\n", names[at], peaks[0][at], peaks[1][at]);
        CHECK(peaks[1][at] <= peaks[0][at] * 5 / 4 + slack[at]);
    }
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 4);
    long seed = atol(argv[1]), episodes = 0, peaks[2][MEASURES] = {{0}};
    int seconds = atoi(argv[2]), threads = atoi(argv[3]), level;
    MPI_Init_thread(NULL, NULL, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    test_find_rank();
    CHECK(size <= MAX_RANKS && threads >= 1 && threads <= MAX_THREADS);
    atexit(name_the_episode);
    signal(SIGALRM, end_on);
    signal(SIGTERM, end_on);
    MPI_Op_create(compose_all, 0, &composition);
    noise = malloc(NOISE_BYTES);
    for (Dice dice = 0, at = 0; at < NOISE_BYTES / 8; at++)
        ((uint64_t *)noise)[at] = roll(&dice);

    double start = MPI_Wtime(), elapsed;
    do {
        snprintf(episode_note, sizeof episode_note, "in episode %ld\n", seed + episodes);
        alarm(SECONDS_TO_HANG);
        run_episode(seed + episodes++, threads);
        elapsed = MPI_Wtime() - start;
        MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        measure(peaks[elapsed > seconds / 2.0]);
    } while (elapsed < seconds);
    episode_note[0] = 0;

    if (rank == 0)
        printf("%ld episodes from seed %ld\n", episodes, seed);
    if (episodes >= EPISODES_TO_SETTLE)
        check_flat(peaks);
    else if (rank == 0)
        printf("too few episodes to tell whether memory is flat\n");
    MPI_Op_free(&composition);
    free(noise);
    return test_done();
}
