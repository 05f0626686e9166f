// A client of Intel's PTI. Preloaded, it enables the kernel and driver views, walks over every
// record, and says on standard error how many there were. It writes no trace.

#include "common.h"

#include <stdatomic.h>

// The package has no headers. A result of 0 is success, and a record begins with its view.
enum { KERNELS = 1, DRIVER_CALLS = 3 };
typedef void Provide(unsigned char** buffer, size_t* size);
typedef void Consume(unsigned char* buffer, size_t size, size_t used);
int ptiViewSetCallbacks(Provide* provide, Consume* consume);
int ptiViewEnable(int view);
int ptiViewDisable(int view);
int ptiViewGetNextRecord(unsigned char* buffer, size_t used, int** record);
int ptiFlushAllViews(void);

// Small enough for the allocator to hand the same memory out again, with no page faults.
enum { BUFFER_SIZE = 1 << 20 };

static atomic_long kernels, calls;

static void provide(unsigned char** buffer, size_t* size)
{
    *size = BUFFER_SIZE;
    if (!(*buffer = malloc(BUFFER_SIZE)))
        FAIL("out of memory");
}

static void consume(unsigned char* buffer, size_t size, size_t used)
{
    (void)size;
    long new_kernels = 0, new_calls = 0;
    for (int* record = NULL; used > 0 && ptiViewGetNextRecord(buffer, used, &record) == 0;) {
        new_kernels += *record == KERNELS;
        new_calls += *record == DRIVER_CALLS;
    }
    kernels += new_kernels;
    calls += new_calls;
    free(buffer);
}

static void stop(void)
{
    CHECK(ptiViewDisable(KERNELS));
    CHECK(ptiViewDisable(DRIVER_CALLS));
    CHECK(ptiFlushAllViews());
    fprintf(stderr, "pti: %ld kernels, %ld calls\n", (long)kernels, (long)calls);
}

__attribute__((constructor)) static void start(void)
{
    CHECK(ptiViewSetCallbacks(provide, consume));
    CHECK(ptiViewEnable(KERNELS));
    CHECK(ptiViewEnable(DRIVER_CALLS));
    // Registered after PTI's own destructors, so it runs before them.
    atexit(stop);
}
