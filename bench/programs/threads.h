// Runs the same work on several threads, each on a core of its own.

#ifndef THREADS_H
#define THREADS_H

#include "common.h"

#include <pthread.h>
#include <sched.h>

// The threads that one of these starts, such as the soft device's workers, stay on its core.
static inline void on_threads(int count, void* (*work)(void*))
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (count < 1 || count > CPU_COUNT(&allowed))
        FAIL("cannot run %d threads on %d cores", count, CPU_COUNT(&allowed));

    pthread_t threads[count];
    for (int started = 0, core = 0; started < count; ++core) {
        if (!CPU_ISSET(core, &allowed))
            continue;
        cpu_set_t own;
        CPU_ZERO(&own);
        CPU_SET(core, &own);
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setaffinity_np(&attributes, sizeof own, &own);
        if (pthread_create(&threads[started++], &attributes, work, NULL) != 0)
            FAIL("cannot start a thread");
        pthread_attr_destroy(&attributes);
    }
    for (int i = 0; i < count; ++i)
        pthread_join(threads[i], NULL);
}

#endif
