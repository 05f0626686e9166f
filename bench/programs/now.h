#ifndef NOW_H
#define NOW_H

#include <time.h>

// Nanoseconds since some moment in the past.
static inline long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

#endif
