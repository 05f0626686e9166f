// Launches one kernel in a region, and another while recording is off.

#include <scorep/SCOREP_User.h>

#include "../c/common.h"

static void launch(const Gpu* gpu, const char* name)
{
    const ze_group_count_t groups = {1, 1, 1};
    ze_event_handle_t done;
    gpu_events(gpu, &done, 1);
    CHECK(zeCommandListAppendLaunchKernel(gpu_immediate_list(gpu, gpu->compute_ordinal),
                                          gpu_kernel(gpu, name), &groups, done, 0, NULL));
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
}

int main(void)
{
    SCOREP_USER_FUNC_BEGIN()
    const Gpu gpu = gpu_open();

    SCOREP_USER_REGION_BY_NAME_BEGIN("offload", SCOREP_USER_REGION_TYPE_COMMON)
    launch(&gpu, "seen");
    SCOREP_USER_REGION_BY_NAME_END("offload")

    SCOREP_RECORDING_OFF()
    launch(&gpu, "unseen");
    SCOREP_RECORDING_ON()

    SCOREP_USER_FUNC_END()
}
