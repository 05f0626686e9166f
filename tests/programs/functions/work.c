// The library through which the program and its plug-ins use the device.

#include "work.h"

#include "../c/common.h"

static Gpu gpu;
static ze_command_list_handle_t list;

// It runs before the constructor of a preloaded library does.
__attribute__((constructor)) static void open_device(void)
{
    gpu = gpu_open();
    list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
}

void launch(const char* kernel)
{
    const ze_group_count_t groups = {1, 1, 1};
    CHECK(zeCommandListAppendLaunchKernel(list, gpu_kernel(&gpu, kernel), &groups, NULL, 0, NULL));
}

void wait_for_device(void)
{
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    CHECK(zeCommandListAppendBarrier(list, done, 0, NULL));
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
}
