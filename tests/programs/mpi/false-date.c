// When preloaded, puts the wall clock $FALSE_DATE seconds ahead. A time namespace cannot do that.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec* time)
{
    static int (*real)(clockid_t, struct timespec*);
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    const int result = real(clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += atoi(getenv("FALSE_DATE"));
    return result;
}
