/* Works out while the kernel refuses system calls, as a container's filter does.
 *
 *     refused_calls before|after ERRNO NUMBER...    refuses them from before or after Init
 */
#include "workout.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void refuse(int call, int error)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(steps), steps};
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter), 0);
    CHECK(syscall(call, -1, -1, -1, -1, -1, -1) == -1 && errno == error);
}

int main(int argc, char **argv)
{
    int is_late = strcmp(argv[1], "after") == 0;
    if (is_late) {
        test_init();
        work_out();
    }
    for (int at = 3; at < argc; at++)
        refuse(atoi(argv[at]), atoi(argv[2]));
    if (!is_late)
        test_init();
    work_out();
    return test_done();
}
