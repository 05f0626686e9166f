// Times launches on an in-order immediate list, and never waits for them: on Intel's driver without
// hardware nothing completes. Prints the median nanoseconds of an append.
//
// Usage: appends none|plain|timestamp|counter-based

#include "kinds.h"
#include "now.h"

// zescore times 1024 launches on a device without a clock, and passes later ones through.
enum { COUNT = 1000 };

#define OP(code, ...) (1 + sizeof((uint32_t[]){__VA_ARGS__}) / 4) << 16 | code, __VA_ARGS__
enum { VOID = 1, SIGNATURE, FUNCTION, LABEL, BOUND };

// SPIR-V for `kernel void k() {}`.
static const uint32_t empty_kernel[] = {
    0x07230203, 0x10000, 0, BOUND, 0,     // Magic number, version 1.0
    OP(17, 4),                            // Capability Addresses
    OP(17, 6),                            // Capability Kernel
    OP(14, 2, 2),                         // MemoryModel Physical64 OpenCL
    OP(15, 6, FUNCTION, 'k'),             // EntryPoint Kernel
    OP(19, VOID),                         // TypeVoid
    OP(33, SIGNATURE, VOID),              // TypeFunction
    OP(54, VOID, FUNCTION, 0, SIGNATURE), // Function
    OP(248, LABEL),                       // Label
    1 << 16 | 253,                        // Return
    1 << 16 | 56,                         // FunctionEnd
};

// The first queue group of a Max GPU computes.
static Gpu open_with_empty_kernel(void)
{
    Gpu gpu = {.compute_ordinal = 0};
    uint32_t one = 1;
    const ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    const ze_module_desc_t module = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = ZE_MODULE_FORMAT_IL_SPIRV,
        .inputSize = sizeof empty_kernel,
        .pInputModule = (const uint8_t*)empty_kernel,
    };
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&one, &gpu.driver));
    CHECK(zeDeviceGet(gpu.driver, &one, &gpu.device));
    CHECK(zeContextCreate(gpu.driver, &context, &gpu.context));
    CHECK(zeModuleCreate(gpu.context, gpu.device, &module, &gpu.module, NULL));
    return gpu;
}

static int ascending(const void* a, const void* b)
{
    return (*(const long*)a > *(const long*)b) - (*(const long*)a < *(const long*)b);
}

int main(int argc, char** argv)
{
    if (argc != 2)
        FAIL("usage: appends EVENT");
    const Gpu gpu = open_with_empty_kernel();
    const ze_command_list_handle_t list = immediate_list(&gpu, IN_ORDER);
    const ze_kernel_handle_t kernel = gpu_kernel(&gpu, "k");
    CHECK(zeKernelSetGroupSize(kernel, 1, 1, 1));
    ze_event_handle_t events[COUNT];
    create_events(&gpu, event_kind_named(argv[1]), events, LENGTH(events));

    const ze_group_count_t groups = {1, 1, 1};
    long times[LENGTH(events)];
    for (size_t i = 0; i < LENGTH(events); ++i) {
        const long start = now();
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, events[i], 0, NULL));
        times[i] = now() - start;
    }
    qsort(times, LENGTH(times), sizeof *times, ascending);
    printf("%ld\n", times[LENGTH(times) / 2]);
}
