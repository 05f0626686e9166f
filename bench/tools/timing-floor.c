// The least that timing the launches of `card-launches` can cost. Preloaded, it makes only the driver
// calls that it takes to get each kernel's timestamps, and does nothing with them.
//
// It knows that the program waits for each batch before it touches an event again, and that nothing
// else waits for one. A real tool knows neither.
//
// | The program's event | The kernel signals | Further calls |
// |---|---|---|
// | None | An event of ours | A query; a reset, unless an in-order immediate list makes that needless |
// | Plain, or with timestamps | That event, whose pool gets timestamps | A query |
// | Counter-based | An event of ours | The same as for none, and an appended signal of the program's |

#include "kinds.h"

#include <level_zero/layers/zel_tracing_api.h>

enum { MOST_LAUNCHES = 1000, PROLOGUE = 0, EPILOGUE = 1 };

typedef void Callback(void* parameters, ze_result_t result, void* tracer_data, void** call_data);
ze_result_t zelTracerCommandListHostSynchronizeRegisterCallback(zel_tracer_handle_t, int when, Callback*);

static Gpu gpu;
static bool is_counter_based, is_replayed, is_converted;
static ze_event_handle_t ours[MOST_LAUNCHES], timed[MOST_LAUNCHES];
static int launches;

static void note_immediate_list(ze_command_list_create_immediate_params_t* call, ze_result_t, void*, void**)
{
    gpu.context = *call->phContext;
    is_converted = (*call->paltdesc)->flags & QUEUE_IN_ORDER;
}

static void note_regular_list(ze_command_list_create_params_t* call, ze_result_t, void*, void**)
{
    gpu.context = *call->phContext;
    is_replayed = true;
}

static void add_timestamps(ze_event_pool_create_params_t* call, ze_result_t, void*, void**)
{
    static ze_event_pool_desc_t desc;
    desc = **call->pdesc;
    is_counter_based = desc.pNext != NULL;
    desc.flags |= is_counter_based ? 0 : ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    *call->pdesc = &desc;
}

static void begin_launch(ze_command_list_append_launch_kernel_params_t* call, ze_result_t, void*, void** displaced)
{
    if (launches == MOST_LAUNCHES)
        FAIL("the batch is too large");
    *displaced = is_counter_based ? *call->phSignalEvent : NULL;
    if (is_counter_based || !*call->phSignalEvent) {
        if (!ours[0])
            create_events(&gpu, TIMESTAMP, ours, MOST_LAUNCHES);
        *call->phSignalEvent = ours[launches];
    }
    timed[launches++] = *call->phSignalEvent;
}

static void end_launch(ze_command_list_append_launch_kernel_params_t* call, ze_result_t, void*, void** displaced)
{
    if (*displaced)
        CHECK(zeCommandListAppendSignalEvent(*call->phCommandList, *displaced));
}

static void read_timestamps(void*, ze_result_t, void*, void**)
{
    for (int i = 0; i < launches; ++i) {
        ze_kernel_timestamp_result_t times;
        CHECK(zeEventQueryKernelTimestamp(timed[i], &times));
        if (timed[i] == ours[i] && !is_converted)
            CHECK(zeEventHostReset(ours[i]));
    }
    launches *= is_replayed;
}

__attribute__((constructor)) static void start(void)
{
    zel_core_callbacks_t prologues = {
        .CommandList.pfnCreateImmediateCb = note_immediate_list,
        .CommandList.pfnCreateCb = note_regular_list,
        .CommandList.pfnAppendLaunchKernelCb = begin_launch,
        .EventPool.pfnCreateCb = add_timestamps,
    };
    zel_core_callbacks_t epilogues = {
        .CommandList.pfnAppendLaunchKernelCb = end_launch,
        .CommandQueue.pfnSynchronizeCb = (ze_pfnCommandQueueSynchronizeCb_t)read_timestamps,
    };
    // The layer refuses null for the data.
    const zel_tracer_desc_t desc = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = &gpu};
    zel_tracer_handle_t tracer;
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zelTracerCreate(&desc, &tracer));
    CHECK(zelTracerSetPrologues(tracer, &prologues));
    CHECK(zelTracerSetEpilogues(tracer, &epilogues));
    CHECK(zelTracerCommandListHostSynchronizeRegisterCallback(tracer, EPILOGUE, read_timestamps));
    CHECK(zelTracerSetEnabled(tracer, true));
}
