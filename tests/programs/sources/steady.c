// Launches a kernel, waits for it and sleeps for 10 ms, again and again for two seconds.

#include <time.h>
#include <unistd.h>

#include "../c/common.h"

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void)
{
    const double start = now();
    const Gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    ze_kernel_handle_t kernel = gpu_kernel(&gpu, "step");
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    while (now() - start < 2) {
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &(ze_group_count_t){1, 1, 1}, done, 0, NULL));
        CHECK(zeEventHostSynchronize(done, UINT64_MAX));
        CHECK(zeEventHostReset(done));
        usleep(10000);
    }
}
