// cancel HOW: cancels threads while they are busy. HOW is `polling`, `launching` or `asynchronous`.

#include <pthread.h>
#include <unistd.h>

#include "work.h"

static Gpu gpu;

static void* polling(void* unused)
{
    ze_event_handle_t never;
    gpu_events(&gpu, &never, 1);
    for (;;) {
        for (int i = 0; i < 20000; ++i)
            zeEventHostSynchronize(never, 0);
        pthread_testcancel();
    }
    return unused;
}

static void* launching(void* unused)
{
    ze_command_list_handle_t list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    ze_kernel_handle_t kernel = gpu_kernel(&gpu, "cancelled");
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    const ze_group_count_t groups = {1, 1, 1};
    for (;;) {
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, done, 0, NULL));
        CHECK(zeEventHostSynchronize(done, UINT64_MAX));
        CHECK(zeEventHostReset(done));
        pthread_testcancel();
    }
    return unused;
}

static void compute(void)
{
}

static void* asynchronous(void* unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (;;)
        compute();
    return unused;
}

int main(int, char** argv)
{
    const char how = argv[1][0];
    gpu = gpu_open();
    for (int i = 0; i < 20; ++i) {
        pthread_t thread;
        void* result;
        pthread_create(&thread, NULL, how == 'p' ? polling : how == 'l' ? launching : asynchronous, NULL);
        // The first threads are cancelled before their first call.
        usleep(i * i * 20);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        if (result != PTHREAD_CANCELED)
            FAIL("a thread was not cancelled");
    }
    gpu_work("step");
}
