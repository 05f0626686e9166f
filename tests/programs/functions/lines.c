// Launches and waits on known lines, inside and outside a user region.

#include "../c/common.h"

// These are weak, so that the program also runs without zescore.
__attribute__((weak)) void SCOREP_User_RegionByNameBegin(const char*, uint32_t, const char*, uint32_t);
__attribute__((weak)) void SCOREP_User_RegionByNameEnd(const char*);

static Gpu gpu;
static ze_command_list_handle_t list;

__attribute__((noipa)) static void step(ze_event_handle_t done)
{
    const ze_group_count_t one = {1, 1, 1};
    ze_kernel_handle_t first = gpu_kernel(&gpu, "first"), second = gpu_kernel(&gpu, "second");
    CHECK(zeCommandListAppendLaunchKernel(list, first, &one, NULL, 0, NULL)); // first
    CHECK(zeCommandListAppendLaunchKernel(list, second, &one, done, 0, NULL)); // second
}

__attribute__((noipa)) static void solve(void)
{
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    if (SCOREP_User_RegionByNameBegin)
        SCOREP_User_RegionByNameBegin("phase", 0, "", 0);
    step(done);
    if (SCOREP_User_RegionByNameEnd)
        SCOREP_User_RegionByNameEnd("phase");
    CHECK(zeEventHostSynchronize(done, UINT64_MAX)); // wait
}

int main(void)
{
    gpu = gpu_open();
    list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    solve();
    return 0;
}
