// The least that a tracer can cost: preloaded, it gives every call an empty prologue and epilogue.

#include "common.h"

#include <level_zero/layers/zel_tracing_api.h>

typedef void Callback(void* parameters, ze_result_t result, void* tracer_data, void** call_data);

static void nothing(void* parameters, ze_result_t result, void* tracer_data, void** call_data)
{
    (void)parameters, (void)result, (void)tracer_data, (void)call_data;
}

// The table of callbacks has only the calls of API 1.0; the cheap call and the launch are in it.
__attribute__((constructor)) static void start(void)
{
    union {
        zel_core_callbacks_t table;
        Callback* slots[sizeof(zel_core_callbacks_t) / sizeof(Callback*)];
    } callbacks;
    for (size_t i = 0; i < LENGTH(callbacks.slots); ++i)
        callbacks.slots[i] = nothing;

    // The layer refuses null for the data.
    static char data;
    const zel_tracer_desc_t desc = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = &data};
    zel_tracer_handle_t tracer;
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zelTracerCreate(&desc, &tracer));
    CHECK(zelTracerSetPrologues(tracer, &callbacks.table));
    CHECK(zelTracerSetEpilogues(tracer, &callbacks.table));
    CHECK(zelTracerSetEnabled(tracer, true));
}
