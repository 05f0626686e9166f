// What every C test program needs: checked calls, and a device with the built-in kernels.
// Only Level Zero calls that loader 1.8 has are used.

#ifndef COMMON_H
#define COMMON_H

#include <level_zero/ze_api.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Ends the program with a message, given as for printf.
#define FAIL(...)                                       \
    do {                                                \
        fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
        fprintf(stderr, __VA_ARGS__);                   \
        fputc('\n', stderr);                            \
        exit(EXIT_FAILURE);                             \
    } while (0)

// Ends the program unless a Level Zero call succeeds.
#define CHECK(call)                                             \
    do {                                                        \
        const ze_result_t result_ = (call);                     \
        if (result_ != ZE_RESULT_SUCCESS)                       \
            FAIL("%s failed: 0x%x", #call, (unsigned)result_);  \
    } while (0)

#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef struct {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
    ze_context_handle_t context;
    ze_module_handle_t module;
    uint32_t compute_ordinal;
    // A copy-only queue group where the device has one, else the compute group.
    uint32_t copy_ordinal;
} Gpu;

// Finds the first queue group that has the `wanted` flag and none of the `unwanted` ones.
static inline bool find_queue_group(ze_device_handle_t device, uint32_t wanted, uint32_t unwanted,
                                    uint32_t* ordinal)
{
    ze_command_queue_group_properties_t groups[16];
    uint32_t count = LENGTH(groups);
    for (uint32_t i = 0; i < count; ++i)
        groups[i] = (ze_command_queue_group_properties_t){
            .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES};
    CHECK(zeDeviceGetCommandQueueGroupProperties(device, &count, groups));

    for (uint32_t i = 0; i < count; ++i) {
        if ((groups[i].flags & wanted) && !(groups[i].flags & unwanted)) {
            *ordinal = i;
            return true;
        }
    }
    return false;
}

// Opens the first device of the first driver, which must be the soft device.
static inline Gpu gpu_open(void)
{
    Gpu gpu = {0};
    uint32_t one = 1;
    CHECK(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    CHECK(zeDriverGet(&one, &gpu.driver));
    CHECK(zeDeviceGet(gpu.driver, &one, &gpu.device));

    const uint32_t compute = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    const uint32_t copy = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
    if (!find_queue_group(gpu.device, compute, 0, &gpu.compute_ordinal))
        FAIL("the device has no compute queue");
    if (!find_queue_group(gpu.device, copy, compute, &gpu.copy_ordinal))
        gpu.copy_ordinal = gpu.compute_ordinal;

    const ze_context_desc_t context = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    CHECK(zeContextCreate(gpu.driver, &context, &gpu.context));

    const char* const built_in = "zescore built-in kernels";
    const ze_module_desc_t module = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
        .format = ZE_MODULE_FORMAT_NATIVE,
        .inputSize = strlen(built_in),
        .pInputModule = (const uint8_t*)built_in,
    };
    CHECK(zeModuleCreate(gpu.context, gpu.device, &module, &gpu.module, NULL));
    return gpu;
}

static inline void gpu_close(const Gpu* gpu)
{
    CHECK(zeModuleDestroy(gpu->module));
    CHECK(zeContextDestroy(gpu->context));
}

static inline ze_kernel_handle_t gpu_kernel(const Gpu* gpu, const char* name)
{
    const ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_kernel_handle_t kernel;
    CHECK(zeKernelCreate(gpu->module, &desc, &kernel));
    return kernel;
}

// An immediate command list: what is appended starts at once, in no particular order.
static inline ze_command_list_handle_t gpu_immediate_list(const Gpu* gpu, uint32_t ordinal)
{
    const ze_command_queue_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .ordinal = ordinal,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
    };
    ze_command_list_handle_t list;
    CHECK(zeCommandListCreateImmediate(gpu->context, gpu->device, &desc, &list));
    return list;
}

// Fills `events` from a new pool, which it returns.
static inline ze_event_pool_handle_t gpu_events(const Gpu* gpu, ze_event_handle_t* events,
                                                uint32_t count)
{
    const ze_event_pool_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
        .count = count,
    };
    ze_event_pool_handle_t pool;
    CHECK(zeEventPoolCreate(gpu->context, &desc, 0, NULL, &pool));
    for (uint32_t i = 0; i < count; ++i) {
        const ze_event_desc_t event = {
            .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
            .index = i,
            .signal = ZE_EVENT_SCOPE_FLAG_HOST,
            .wait = ZE_EVENT_SCOPE_FLAG_HOST,
        };
        CHECK(zeEventCreate(pool, &event, &events[i]));
    }
    return pool;
}

static inline void* gpu_device_memory(const Gpu* gpu, size_t bytes)
{
    const ze_device_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void* memory;
    CHECK(zeMemAllocDevice(gpu->context, &desc, bytes, 64, gpu->device, &memory));
    return memory;
}

static inline void* gpu_host_memory(const Gpu* gpu, size_t bytes)
{
    const ze_host_mem_alloc_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void* memory;
    CHECK(zeMemAllocHost(gpu->context, &desc, bytes, 64, &memory));
    return memory;
}

#endif
