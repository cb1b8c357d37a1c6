/* Prints whether all of each rank's shared memory has its pages, after a large block was freed. */
#include "check.h"

#include <sys/stat.h>
#include <unistd.h>

int main(void)
{
    void *block;
    int files = 0, sparse = 0;
    test_init();
    MPI_Alloc_mem(70 << 20, MPI_INFO_NULL, &block);
    MPI_Free_mem(block);
    for (int descriptor = 0; descriptor < 100; descriptor++) {
        char path[32], name[64] = "";
        struct stat status;
        sprintf(path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, name, sizeof name - 1) > 0 && strstr(name, "memfd:mpir")) {
            CHECK_EQ(fstat(descriptor, &status), 0);
            files++;
            sparse += status.st_blocks * 512 < status.st_size;
        }
    }
    CHECK(files >= 2);
    puts(sparse == 0 ? "reserved" : sparse == files ? "sparse" : "partly reserved");
    return test_done();
}
