// The kinds of list and event, by the names that they have on a command line.

#ifndef KINDS_H
#define KINDS_H

#include "common.h"

// The headers may be as old as loader 1.8, which has none of these.
enum {
    QUEUE_IN_ORDER = 1 << 1,
    LIST_IN_ORDER = 1 << 3,
    COUNTER_POOL_TYPE = 0x20014,
    COUNTER_FOR_ANY_LIST = 1 << 0 | 1 << 1,
};
ze_result_t zeCommandListHostSynchronize(ze_command_list_handle_t list, uint64_t timeout);

typedef enum { IN_ORDER, OUT_OF_ORDER } Order;
typedef enum { NO_EVENT, PLAIN, TIMESTAMP, COUNTER_BASED } EventKind;

// The position of `word` among `choices`, which end with a null.
static inline int choose(const char* word, const char* const* choices)
{
    for (int i = 0; choices[i]; ++i)
        if (strcmp(word, choices[i]) == 0)
            return i;
    FAIL("unknown word: %s", word);
}

#define CHOOSE(word, ...) choose(word, (const char*[]){__VA_ARGS__, NULL})

static inline Order order_named(const char* word)
{
    return CHOOSE(word, "in-order", "out-of-order");
}

static inline EventKind event_kind_named(const char* word)
{
    return CHOOSE(word, "none", "plain", "timestamp", "counter-based");
}

static inline ze_command_queue_desc_t queue_desc(const Gpu* gpu, Order order)
{
    return (ze_command_queue_desc_t){
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .ordinal = gpu->compute_ordinal,
        .flags = order == IN_ORDER ? QUEUE_IN_ORDER : 0,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
    };
}

static inline ze_command_list_handle_t immediate_list(const Gpu* gpu, Order order)
{
    const ze_command_queue_desc_t desc = queue_desc(gpu, order);
    ze_command_list_handle_t list;
    CHECK(zeCommandListCreateImmediate(gpu->context, gpu->device, &desc, &list));
    return list;
}

static inline ze_command_list_handle_t regular_list(const Gpu* gpu, Order order)
{
    const ze_command_list_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
        .commandQueueGroupOrdinal = gpu->compute_ordinal,
        .flags = order == IN_ORDER ? LIST_IN_ORDER : 0,
    };
    ze_command_list_handle_t list;
    CHECK(zeCommandListCreate(gpu->context, gpu->device, &desc, &list));
    return list;
}

// Fills `events` from a new pool, or with nulls.
static inline void create_events(const Gpu* gpu, EventKind kind, ze_event_handle_t* events,
                                 uint32_t count)
{
    memset(events, 0, count * sizeof *events);
    if (kind == NO_EVENT)
        return;
    const struct {
        uint32_t stype;
        const void* pNext;
        uint32_t flags;
    } counter_based = {COUNTER_POOL_TYPE, NULL, COUNTER_FOR_ANY_LIST};
    const ze_event_pool_desc_t desc = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .pNext = kind == COUNTER_BASED ? &counter_based : NULL,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE |
                 (kind == TIMESTAMP ? ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP : 0),
        .count = count,
    };
    ze_event_pool_handle_t pool;
    CHECK(zeEventPoolCreate(gpu->context, &desc, 0, NULL, &pool));
    for (uint32_t i = 0; i < count; ++i) {
        const ze_event_desc_t event = {
            .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
            .index = i,
            .signal = ZE_EVENT_SCOPE_FLAG_HOST,
        };
        CHECK(zeEventCreate(pool, &event, &events[i]));
    }
}

#endif
