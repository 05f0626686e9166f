// Calls an empty function. It is built three times: plain, with -finstrument-functions, and with
// READ_TIMER, where the function reads zescore's default timer twice.
//
// Usage: functions COUNT

#include "common.h"

#include <time.h>

#ifdef READ_TIMER
static inline uint64_t timer(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_nsec;
#endif
}
#define STAMP() __asm__ volatile("" : : "r"(timer()))
#else
#define STAMP() __asm__ volatile("")
#endif

__attribute__((noinline)) void step(void)
{
    STAMP();
    STAMP();
}

int main(int argc, char** argv)
{
    if (argc != 2)
        FAIL("usage: functions COUNT");
    // A process is measured in full only if it uses Level Zero.
    const Gpu gpu = gpu_open();
    for (long left = atol(argv[1]); left > 0; --left)
        step();
    gpu_close(&gpu);
}
