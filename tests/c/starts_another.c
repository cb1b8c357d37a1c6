/* Every rank runs a command, which must succeed, and the job then carries on. */
#include "workout.h"

int main(int argc, char **argv)
{
    test_init();
    CHECK_EQ(system(argv[1]), 0);
    work_out();
    return test_done();
}
