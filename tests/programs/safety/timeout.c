// A timer ends a loop of tiny functions, mostly within the measurement's hooks. Its handler calls
// `exit`, or with an argument jumps back to `main`.

#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "work.h"

static sigjmp_buf back;

static void on_alarm_exit(int)
{
    exit(0);
}

static void on_alarm_jump(int)
{
    siglongjmp(back, 1);
}

static void step(void)
{
    __asm__ volatile("");
}

int main(int argc, char**)
{
    gpu_work("before");
    signal(SIGALRM, argc > 1 ? on_alarm_jump : on_alarm_exit);
    if (sigsetjmp(back, 1) == 0) {
        step();
        ualarm(2000, 0);
        for (;;)
            step();
    }
    gpu_work("after");
}
