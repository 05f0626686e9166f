// Makes the cheapest call that there is. The soft device answers it without a lock, so whatever
// two threads lose to each other is the tool's doing.
//
// Usage: calls COUNT THREADS      COUNT is for all threads together.

#include "threads.h"

static Gpu gpu;
static long share;

static void* call(void* unused)
{
    ze_api_version_t version;
    for (long i = 0; i < share; ++i)
        CHECK(zeDriverGetApiVersion(gpu.driver, &version));
    return unused;
}

int main(int argc, char** argv)
{
    if (argc != 3 || atoi(argv[2]) < 1)
        FAIL("usage: calls COUNT THREADS");
    share = atol(argv[1]) / atoi(argv[2]);
    gpu = gpu_open();
    on_threads(atoi(argv[2]), call);
    gpu_close(&gpu);
}
