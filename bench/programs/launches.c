// Launches a kernel that takes no time, in batches, and waits for each batch. Every thread has a
// list, a kernel and events of its own.
//
// Usage: launches COUNT THREADS in-order|out-of-order immediate|replayed
//                 none|plain|timestamp|counter-based
// COUNT is for all threads together.

#include "kinds.h"
#include "threads.h"

enum { BATCH = 100 };

static Gpu gpu;
static long share;
static Order order;
static EventKind event_kind;

typedef struct {
    ze_command_list_handle_t list;
    ze_kernel_handle_t kernel;
    ze_event_handle_t events[BATCH];
} Batch;

static Batch batch_on(ze_command_list_handle_t list)
{
    Batch batch = {.list = list, .kernel = gpu_kernel(&gpu, "nothing")};
    const uint64_t nanoseconds = 0;
    CHECK(zeKernelSetArgumentValue(batch.kernel, 0, sizeof nanoseconds, &nanoseconds));
    CHECK(zeKernelSetGroupSize(batch.kernel, 1, 1, 1));
    create_events(&gpu, event_kind, batch.events, BATCH);
    return batch;
}

static void append(const Batch* batch, long count)
{
    const ze_group_count_t groups = {1, 1, 1};
    for (long i = 0; i < count; ++i)
        CHECK(zeCommandListAppendLaunchKernel(batch->list, batch->kernel, &groups,
                                              batch->events[i], 0, NULL));
}

static void reset_events(const Batch* batch)
{
    if (event_kind == PLAIN || event_kind == TIMESTAMP)
        for (int i = 0; i < BATCH; ++i)
            CHECK(zeEventHostReset(batch->events[i]));
}

static void* launch_at_once(void* unused)
{
    const Batch batch = batch_on(immediate_list(&gpu, order));
    for (long left = share; left > 0; left -= BATCH) {
        append(&batch, left < BATCH ? left : BATCH);
        CHECK(zeCommandListHostSynchronize(batch.list, UINT64_MAX));
        reset_events(&batch);
    }
    CHECK(zeCommandListDestroy(batch.list));
    return unused;
}

static void* replay(void* unused)
{
    const ze_command_queue_desc_t desc = queue_desc(&gpu, order);
    ze_command_queue_handle_t queue;
    CHECK(zeCommandQueueCreate(gpu.context, gpu.device, &desc, &queue));
    Batch batch = batch_on(regular_list(&gpu, order));
    append(&batch, BATCH);
    CHECK(zeCommandListClose(batch.list));
    for (long left = share; left > 0; left -= BATCH) {
        CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &batch.list, NULL));
        CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
        reset_events(&batch);
    }
    CHECK(zeCommandListDestroy(batch.list));
    CHECK(zeCommandQueueDestroy(queue));
    return unused;
}

int main(int argc, char** argv)
{
    if (argc != 6 || atoi(argv[2]) < 1)
        FAIL("usage: launches COUNT THREADS ORDER LIST EVENT");
    share = atol(argv[1]) / atoi(argv[2]);
    order = order_named(argv[3]);
    const bool replayed = CHOOSE(argv[4], "immediate", "replayed");
    event_kind = event_kind_named(argv[5]);
    gpu = gpu_open();
    on_threads(atoi(argv[2]), replayed ? replay : launch_at_once);
}
