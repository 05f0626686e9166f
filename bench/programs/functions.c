// Calls an empty function. It is built three times: plain, with -finstrument-functions, and with
// READ_TIMER, where the function reads zescore's default timer twice.
//
// Usage: functions COUNT

#include "common.h"
#include "now.h"

#if !defined READ_TIMER
#define TIMER() 0
#elif defined __x86_64__
#define TIMER() __builtin_ia32_rdtsc()
#else
#define TIMER() now()
#endif

// The empty assembly keeps the readings, and the call, from being optimised away.
__attribute__((noinline)) void step(void)
{
    __asm__ volatile("" : : "g"(TIMER()));
    __asm__ volatile("" : : "g"(TIMER()));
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
