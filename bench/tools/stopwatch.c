// Runs a command, and prints what it and its children used as a last line of standard output:
// nanoseconds of wall time, nanoseconds of processor time, and the peak resident bytes.
// A child starts with its parent's peak, so a Python could not measure that itself.
//
// Usage: stopwatch COMMAND [ARGUMENT...]

#include "common.h"
#include "now.h"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static long nanoseconds(struct timeval time)
{
    return time.tv_sec * 1000000000 + time.tv_usec * 1000;
}

int main(int argc, char** argv)
{
    if (argc < 2)
        FAIL("usage: stopwatch COMMAND [ARGUMENT...]");
    const long start = now();
    pid_t child;
    int status;
    struct rusage used;
    if (posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) != 0 ||
        wait4(child, &status, 0, &used) < 0)
        FAIL("cannot run %s", argv[1]);
    printf("%ld %ld %ld\n", now() - start, nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime),
           used.ru_maxrss * 1024);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
