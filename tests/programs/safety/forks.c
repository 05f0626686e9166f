// A signal handler forks, while the program makes calls for which the measurement needs memory.

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t forks;

static void on_alarm(int)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    if (++forks < 500)
        ualarm(100, 0);
}

int main(void)
{
    const Gpu gpu = gpu_open();
    const ze_event_pool_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, .count = 1};
    signal(SIGALRM, on_alarm);
    for (int round = 0; forks < 500; ++round) {
        ze_event_pool_handle_t pool;
        CHECK(zeEventPoolCreate(gpu.context, &desc, 0, NULL, &pool));
        CHECK(zeEventPoolDestroy(pool));
        // By now the driver's memory comes from the thread's cache, for which `malloc` takes no lock.
        if (round == 1000)
            ualarm(100, 0);
    }
    gpu_work("step");
}
