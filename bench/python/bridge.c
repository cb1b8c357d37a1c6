/* Passes the harness's calls on to functions that `bench.py` supplies. */
#include "../c/bench.h"

void (*python_list)(void), (*python_open)(bool), (*python_run)(const char *),
    (*python_progress)(void), (*python_close)(void);

void interface_list(void)
{
    python_list();
}

void interface_open(bool for_threads)
{
    python_open(for_threads);
}

void interface_run(const char *name)
{
    python_run(name);
}

void interface_progress(void)
{
    python_progress();
}

void interface_close(void)
{
    python_close();
}
