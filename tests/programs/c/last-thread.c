// The main thread ends first, and the process with its other thread.

#include "common.h"

#include <pthread.h>
#include <unistd.h>

static void* linger(void* unused)
{
    usleep(100000);
    puts("the last thread ends");
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(zeInit(0));
    pthread_create(&thread, NULL, linger, NULL);
    pthread_exit(NULL);
}
