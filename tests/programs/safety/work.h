// The device work that the programs in this folder share.

#ifndef WORK_H
#define WORK_H

#include "../c/common.h"

// Opens the device, and launches a kernel ten times, with a wait for each.
static inline void gpu_work(const char* name)
{
    const Gpu gpu = gpu_open();
    ze_command_list_handle_t list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    ze_kernel_handle_t kernel = gpu_kernel(&gpu, name);
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    const ze_group_count_t groups = {1, 1, 1};
    for (int i = 0; i < 10; ++i) {
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, done, 0, NULL));
        CHECK(zeEventHostSynchronize(done, UINT64_MAX));
        CHECK(zeEventHostReset(done));
    }
}

#endif
