// Launches an empty kernel in batches on Intel's driver over the emulated card, and prints the
// processor time of a launch in nanoseconds. That is the calling thread's, by the median batch, and
// that of all other threads but the card's.
//
// Usage: card-launches BATCHES SIZE in-order|out-of-order immediate|replayed
//                      none|plain|timestamp|counter-based

#include "kinds.h"

#include <glob.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UP = 3 };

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

static long thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void read_task(const char* task, const char* name, const char* format, void* value)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", task, name);
    FILE* file = fopen(path, "r");
    if (!file || fscanf(file, format, value) != 1)
        FAIL("cannot read %s", path);
    fclose(file);
}

static long time_of_other_threads(void)
{
    glob_t tasks;
    long sum = 0;
    glob("/proc/self/task/*", 0, NULL, &tasks);
    for (size_t i = 0; i < tasks.gl_pathc; ++i) {
        char name[16];
        long time;
        read_task(tasks.gl_pathv[i], "comm", "%15s", name);
        read_task(tasks.gl_pathv[i], "schedstat", "%ld", &time);
        if (strcmp(name, "card") != 0 && atoi(strrchr(tasks.gl_pathv[i], '/') + 1) != getpid())
            sum += time;
    }
    globfree(&tasks);
    return sum;
}

typedef struct {
    int size;
    ze_command_list_handle_t list;
    // This is null for an immediate list.
    ze_command_queue_handle_t queue;
    ze_kernel_handle_t kernel;
    ze_event_handle_t* events;
    bool resets_events;
    // The device writes here after the last kernel.
    volatile uint64_t* end;
} Batch;

static void append_kernels(const Batch* batch)
{
    const ze_group_count_t groups = {1, 1, 1};
    for (int i = 0; i < batch->size; ++i)
        CHECK(zeCommandListAppendLaunchKernel(batch->list, batch->kernel, &groups, batch->events[i], 0, NULL));
}

static void append_end(const Batch* batch)
{
    CHECK(zeCommandListAppendWriteGlobalTimestamp(batch->list, (uint64_t*)batch->end, NULL, 0, NULL));
}

// Gives the time that this thread takes to submit the batch, to wait for it and to reset its events.
static long run(Batch* batch)
{
    *batch->end = 0;
    long time = -thread_time();
    if (batch->queue)
        CHECK(zeCommandQueueExecuteCommandLists(batch->queue, 1, &batch->list, NULL));
    else
        append_kernels(batch);
    time += thread_time();

    // The driver spins while it waits, so this sleeps until there is nothing to wait for.
    if (!batch->queue)
        append_end(batch);
    do
        usleep(500);
    while (!*batch->end);
    usleep(200);

    time -= thread_time();
    CHECK(batch->queue ? zeCommandQueueSynchronize(batch->queue, UINT64_MAX)
                       : zeCommandListHostSynchronize(batch->list, UINT64_MAX));
    for (int i = 0; batch->resets_events && i < batch->size; ++i)
        CHECK(zeEventHostReset(batch->events[i]));
    return time + thread_time();
}

static int ascending(const void* a, const void* b)
{
    return (*(const long*)a > *(const long*)b) - (*(const long*)a < *(const long*)b);
}

int main(int argc, char** argv)
{
    if (argc != 6 || atoi(argv[1]) < 1 || atoi(argv[2]) < 1)
        FAIL("usage: card-launches BATCHES SIZE ORDER LIST EVENT");
    const int batches = atoi(argv[1]), size = atoi(argv[2]);
    const Order order = order_named(argv[3]);
    const bool is_replayed = CHOOSE(argv[4], "immediate", "replayed");
    const EventKind kind = event_kind_named(argv[5]);

    const Gpu gpu = open_with_empty_kernel();
    Batch batch = {
        .size = size,
        .list = is_replayed ? regular_list(&gpu, order) : immediate_list(&gpu, order),
        .kernel = gpu_kernel(&gpu, "k"),
        .events = calloc(size, sizeof *batch.events),
        .resets_events = kind == PLAIN || kind == TIMESTAMP,
    };
    CHECK(zeKernelSetGroupSize(batch.kernel, 1, 1, 1));
    create_events(&gpu, kind, batch.events, size);
    const ze_host_mem_alloc_desc_t host = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    CHECK(zeMemAllocHost(gpu.context, &host, sizeof *batch.end, 8, (void**)&batch.end));
    if (is_replayed) {
        const ze_command_queue_desc_t desc = queue_desc(&gpu, order);
        CHECK(zeCommandQueueCreate(gpu.context, gpu.device, &desc, &batch.queue));
        append_kernels(&batch);
        append_end(&batch);
        CHECK(zeCommandListClose(batch.list));
    }

    for (int i = 0; i < WARM_UP; ++i)
        run(&batch);
    long times[batches], others = -time_of_other_threads();
    for (int i = 0; i < batches; ++i)
        times[i] = run(&batch);
    others += time_of_other_threads();
    qsort(times, batches, sizeof *times, ascending);
    printf("%.1f\n", (times[batches / 2] + (double)others / batches) / size);
}
