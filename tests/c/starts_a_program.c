/* Each rank runs this program again, which inherits the launcher's variables and is no rank. */
#include "check.h"

int main(int argc, char **argv)
{
    test_init();
    if (argc == 1) {
        char command[4200];
        snprintf(command, sizeof command, "'%s' again", argv[0]);
        CHECK_EQ(system(command), 0);
    }
    return test_done();
}
