// A signal handler interrupts `malloc`. With an argument it runs on a small stack of its own.

#include <signal.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t signals;

// Each depth is a new call path, for which the measurement needs memory.
static void descend(int depth)
{
    if (depth > 0)
        descend(depth - 1);
}

static void on_alarm(int)
{
    descend(++signals % 20);
}

static void solve(void)
{
    ualarm(500, 500);
    while (signals < 40) {
        void* volatile large = malloc(50000);
        void* volatile small = malloc(3000);
        free(large);
        free(small);
    }
    ualarm(0, 0);
}

int main(int argc, char**)
{
    const stack_t stack = {.ss_sp = malloc(16384), .ss_size = 16384};
    const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = argc > 1 ? SA_ONSTACK : 0};
    sigaltstack(&stack, NULL);
    sigaction(SIGALRM, &action, NULL);
    solve();
    gpu_work("step");
}
