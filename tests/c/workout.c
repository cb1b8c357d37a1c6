/* Works out, and checks that the library has left every signal's action and mask alone. */
#include "workout.h"

#include <signal.h>

typedef struct {
    void (*handlers[NSIG])(int);
    int is_blocked[NSIG];
} Signals;

static void read_signals(Signals *signals)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        sigaction(number, NULL, &action);
        signals->handlers[number] = action.sa_handler;
        signals->is_blocked[number] = sigismember(&blocked, number);
    }
}

static Signals before;

/* This runs even before the library's own initialisers, where the program is not a plugin. */
static void remember_signals(void)
{
    read_signals(&before);
}

#ifdef AS_PLUGIN
__attribute__((used, section(".init_array")))
#else
__attribute__((used, section(".preinit_array")))
#endif
static void (*const at_start)(void) = remember_signals;

int main(void)
{
    Signals after;
    test_init();
    work_out();
    /* A correct program need not free these. */
    MPI_Comm comm;
    MPI_Group group;
    MPI_Info info;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_ENV, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Info_dup(MPI_INFO_ENV, &info);
    read_signals(&after);
    for (int number = 1; number < NSIG; number++)
        if (after.handlers[number] != before.handlers[number] ||
            after.is_blocked[number] != before.is_blocked[number])
            FAIL("signal %d has been touched", number);
    return test_done();
}
