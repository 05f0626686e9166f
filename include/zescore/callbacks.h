/* zescore's callback API: what a program does with Level Zero, as it happens.
 *
 * Link with -lzescore. doc/user/callbacks.md is the manual, and examples/launch-log.c a whole tool.
 * This header needs no other, and goes with Level Zero's own in either order.
 *
 * Later versions add domains, values of enums, and fields at the end of structures. They change
 * nothing that is here. Every function may be called from any thread, and from a callback.
 */

#ifndef ZESCORE_CALLBACKS_H
#define ZESCORE_CALLBACKS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Level Zero's handles point to these. */
struct _ze_command_list_handle_t;
struct _ze_command_queue_handle_t;
struct _ze_context_handle_t;
struct _ze_device_handle_t;
struct _ze_event_handle_t;
struct _ze_fence_handle_t;
struct _ze_kernel_handle_t;
struct _ze_module_handle_t;

/* ---------------------------------------------------------------------------------- Domains */

typedef enum zescore_domain {
    /* For zescore_enable and zescore_disable only. */
    ZESCORE_DOMAIN_ALL = 0,

    /* zescore_device_record; ENTER and EXIT. No call creates or destroys a device, so the cause
     * is FOUND when the program first gets its handle, and ABANDONED when the process exits. */
    ZESCORE_DOMAIN_DEVICE_CREATED = 1,
    ZESCORE_DOMAIN_DEVICE_DESTROYED = 2,
    /* zescore_context_record; ENTER and EXIT. */
    ZESCORE_DOMAIN_CONTEXT_CREATED = 3,
    ZESCORE_DOMAIN_CONTEXT_DESTROYED = 4,
    /* zescore_queue_record; ENTER and EXIT. A command queue or an immediate list. */
    ZESCORE_DOMAIN_QUEUE_CREATED = 5,
    ZESCORE_DOMAIN_QUEUE_DESTROYED = 6,
    /* zescore_module_record; ENTER and EXIT. */
    ZESCORE_DOMAIN_MODULE_LOADED = 7,
    ZESCORE_DOMAIN_MODULE_UNLOADED = 8,
    /* zescore_kernel_record; ENTER and EXIT. */
    ZESCORE_DOMAIN_KERNEL_CREATED = 9,
    ZESCORE_DOMAIN_KERNEL_DESTROYED = 10,

    /* zescore_append_record; ENTER and EXIT. An operation is put on a list of either kind. */
    ZESCORE_DOMAIN_OPERATION_APPENDED = 11,
    /* zescore_dispatch_record; ENTER and EXIT. An operation is handed to a queue: within its
     * append on an immediate list, and at every run of a regular list or graph. */
    ZESCORE_DOMAIN_OPERATION_DISPATCHED = 12,
    /* zescore_completion_record; INSTANT, on a thread of zescore's. One follows the EXIT of each
     * dispatch that has succeeded. Those of one queue and lane come in time order. */
    ZESCORE_DOMAIN_OPERATION_COMPLETED = 13,
    /* zescore_wait_record; ENTER and EXIT. The host waits for the device. */
    ZESCORE_DOMAIN_HOST_SYNCHRONIZED = 14,
    /* zescore_call_record; ENTER and EXIT. Any call of Level Zero's core API. */
    ZESCORE_DOMAIN_DRIVER_CALL = 15,

    /* zescore_thread_record; INSTANT. A thread of zescore's. It comes on that thread or, for one
     * that was there before, on another of zescore's. */
    ZESCORE_DOMAIN_THREAD_STARTED = 16,
    /* zescore_thread_record; INSTANT. They end with the process, so all come on one of them. */
    ZESCORE_DOMAIN_THREAD_ENDED = 17,
    /* zescore_warning_record; INSTANT, on a thread of zescore's. */
    ZESCORE_DOMAIN_WARNING = 18
} zescore_domain;

typedef enum zescore_phase {
    /* On the calling thread, before the driver gets the call. */
    ZESCORE_PHASE_ENTER = 1,
    /* On the same thread, after the driver has returned. Whoever got the ENTER gets the EXIT. */
    ZESCORE_PHASE_EXIT = 2,
    /* The only phase of its domain. */
    ZESCORE_PHASE_INSTANT = 3
} zescore_phase;

/* ---------------------------------------------------------------------------------- Records */

/* The start of every record. Cast it to the type that its domain names.
 * A record, and all that it points to, is valid until the callback returns. */
typedef struct zescore_head {
    uint32_t size; /* Of the whole record, in bytes. */
    zescore_domain domain;
    zescore_phase phase;
    uint64_t time; /* When the record was made, on the clock of zescore_now. */
} zescore_head;

typedef enum zescore_cause {
    /* The program has made a call. */
    ZESCORE_CAUSE_CALL = 1,
    /* The object is new to this subscriber, though no call has just created it. Or the dispatch
     * is CUDA's, which is reported when the operation has finished, with the time of its call. */
    ZESCORE_CAUSE_FOUND = 2,
    /* The program has not destroyed the object, but its context or the process is going. */
    ZESCORE_CAUSE_ABANDONED = 3
} zescore_cause;

/* What is behind an ENTER and its EXIT. Without a call, the EXIT follows at once. What is
 * ABANDONED at the exit is reported on a thread of zescore's. */
typedef struct zescore_call {
    zescore_cause cause;
    uint32_t result;       /* At EXIT, the ze_result_t. Else 0. */
    const char* name;      /* Such as "zeMemFree". NULL without a call. */
    const void* arguments; /* The call's ze_..._params_t, as the program passed them. Or NULL. */
} zescore_call;

typedef struct zescore_call_record {
    zescore_head head;
    zescore_call call;
} zescore_call_record;

/* In the next five, an object's own handle and id are 0 until it has been created. */

typedef struct zescore_device_record {
    zescore_head head;
    zescore_call call;
    struct _ze_device_handle_t* device;
    const char* name;
    const char* uuid;
} zescore_device_record;

typedef struct zescore_context_record {
    zescore_head head;
    zescore_call call;
    struct _ze_context_handle_t* context;
} zescore_context_record;

typedef enum zescore_queue_kind {
    ZESCORE_QUEUE_COMMAND_QUEUE = 1,
    ZESCORE_QUEUE_IN_ORDER_LIST = 2,
    ZESCORE_QUEUE_OUT_OF_ORDER_LIST = 3,
    /* All handles in the records of such a queue and of its operations are NULL. */
    ZESCORE_QUEUE_CUDA_STREAM = 4
} zescore_queue_kind;

typedef struct zescore_queue_record {
    zescore_head head;
    zescore_call call;
    uint64_t queue_id; /* Unlike a handle, it never comes back. */
    struct _ze_command_queue_handle_t* command_queue; /* NULL for an immediate list. */
    struct _ze_command_list_handle_t* command_list;   /* NULL for a command queue. */
    struct _ze_context_handle_t* context;
    struct _ze_device_handle_t* device;
    zescore_queue_kind kind;
    uint32_t ordinal;
    uint32_t index;
} zescore_queue_record;

typedef struct zescore_module_record {
    zescore_head head;
    zescore_call call;
    struct _ze_module_handle_t* module;
    struct _ze_context_handle_t* context;
    struct _ze_device_handle_t* device;
} zescore_module_record;

typedef struct zescore_kernel_record {
    zescore_head head;
    zescore_call call;
    struct _ze_kernel_handle_t* kernel;
    struct _ze_module_handle_t* module;
    const char* symbol; /* As in the module. */
    const char* name;   /* Demangled. */
} zescore_kernel_record;

typedef enum zescore_operation_kind {
    ZESCORE_OPERATION_KERNEL = 1,
    ZESCORE_OPERATION_COPY = 2,
    ZESCORE_OPERATION_FILL = 3,
    ZESCORE_OPERATION_BARRIER = 4,
    ZESCORE_OPERATION_OTHER = 5
} zescore_operation_kind;

typedef enum zescore_direction {
    ZESCORE_DIRECTION_NONE = 0,
    ZESCORE_DIRECTION_HOST_TO_DEVICE = 1,
    ZESCORE_DIRECTION_DEVICE_TO_HOST = 2,
    ZESCORE_DIRECTION_DEVICE_TO_DEVICE = 3,
    ZESCORE_DIRECTION_HOST_TO_HOST = 4
} zescore_direction;

/* A command for a device. What does not apply to its kind is 0. */
typedef struct zescore_operation {
    uint64_t id; /* Given at the append, and the same in every run. Never 0. */
    const char* name;
    struct _ze_kernel_handle_t* kernel;
    uint64_t bytes;
    zescore_operation_kind kind;
    zescore_direction direction;
    uint32_t groups[3]; /* 0 where only the device knows. */
    uint32_t group_size[3];
} zescore_operation;

typedef enum zescore_list_kind {
    /* The operation is dispatched at once. */
    ZESCORE_LIST_IMMEDIATE = 1,
    /* It is kept for later runs: by a regular list, or by a graph that the list is capturing. */
    ZESCORE_LIST_RECORDING = 2
} zescore_list_kind;

typedef struct zescore_append_record {
    zescore_head head;
    zescore_call call;
    const zescore_operation* operation;
    struct _ze_command_list_handle_t* command_list;
    zescore_list_kind list_kind;
} zescore_append_record;

typedef struct zescore_dispatch_record {
    zescore_head head;
    zescore_call call;
    const zescore_operation* operation;
    uint64_t dispatch_id; /* Of this one run of the operation. Never 0. */
    uint64_t queue_id;
    struct _ze_command_queue_handle_t* command_queue; /* NULL if an immediate list runs it. */
    struct _ze_command_list_handle_t* command_list;   /* That holds it. NULL in a graph. */
} zescore_dispatch_record;

typedef enum zescore_outcome {
    ZESCORE_OUTCOME_TIMED = 1,
    ZESCORE_OUTCOME_LOST = 2
} zescore_outcome;

/* Its handles, and its queue, may have been destroyed by now. */
typedef struct zescore_completion_record {
    zescore_head head;
    const zescore_operation* operation;
    uint64_t dispatch_id;
    uint64_t queue_id;
    struct _ze_command_queue_handle_t* command_queue;
    struct _ze_command_list_handle_t* command_list;
    zescore_outcome outcome;
    uint32_t lane;  /* Work that overlaps earlier work of its queue is on a further lane. */
    uint64_t start; /* On the clock of zescore_now. 0 if it is lost. */
    uint64_t end;
    const char* reason; /* Why it is lost, or NULL. */
} zescore_completion_record;

typedef enum zescore_wait_kind {
    ZESCORE_WAIT_EVENT = 1,
    ZESCORE_WAIT_FENCE = 2,
    ZESCORE_WAIT_COMMAND_QUEUE = 3,
    ZESCORE_WAIT_COMMAND_LIST = 4,
    ZESCORE_WAIT_DEVICE = 5
} zescore_wait_kind;

/* Of the handles, only the one that `kind` names is set. */
typedef struct zescore_wait_record {
    zescore_head head;
    zescore_call call;
    zescore_wait_kind kind;
    uint64_t timeout; /* In nanoseconds, or UINT64_MAX. */
    struct _ze_event_handle_t* event;
    struct _ze_fence_handle_t* fence;
    struct _ze_command_queue_handle_t* command_queue;
    struct _ze_command_list_handle_t* command_list;
    struct _ze_device_handle_t* device;
} zescore_wait_record;

typedef struct zescore_thread_record {
    zescore_head head;
    const char* name;
    uint32_t thread_id; /* As gettid gives it. */
} zescore_thread_record;

typedef struct zescore_warning_record {
    zescore_head head;
    const char* message;
} zescore_warning_record;

/* -------------------------------------------------------------------------------- Functions */

typedef enum zescore_status {
    ZESCORE_OK = 0,
    ZESCORE_BAD_ARGUMENT = 1,
    ZESCORE_BAD_DOMAIN = 2,
    ZESCORE_BAD_SUBSCRIBER = 3,
    ZESCORE_NOT_LOADED = 4,
    ZESCORE_TOO_LATE = 5,
    ZESCORE_IN_CALLBACK = 6,
    ZESCORE_INTERNAL = 7
} zescore_status;

typedef struct zescore_subscriber_s* zescore_subscriber;

/* One subscriber's own. It is 0 at an ENTER, and at the EXIT is what the ENTER has left. */
typedef union zescore_slot {
    uint64_t number;
    void* pointer;
} zescore_slot;

/* It may run on several threads at once, and has to return: no exception, no longjmp.
 * It may call Level Zero. Those calls are neither reported nor measured. Only the loader's init
 * calls must not be made while one of them is being reported: the loader would wait for itself. */
typedef void (*zescore_callback)(const zescore_head* record, zescore_slot* slot, void* data);

/* Called once, when no callback of the subscriber's runs or ever will. */
typedef void (*zescore_release)(void* data);

/* Adds a subscriber with no domain enabled. `release` may be NULL.
 *
 * Subscribers get an ENTER or an INSTANT in the order in which they subscribed, and an EXIT in the
 * reverse order. All subscriptions end when the process begins to exit, before any exit handler or
 * static destructor runs. The child of a fork has none.
 *
 * ZESCORE_NOT_LOADED: libzescore.so is neither preloaded nor linked to the program itself.
 * ZESCORE_TOO_LATE: the process is exiting. */
zescore_status zescore_subscribe(zescore_callback callback, zescore_release release, void* data,
                                 zescore_subscriber* subscriber);

/* Takes effect with the next ENTER or INSTANT. An object that is older than the subscriber is
 * announced, as FOUND, before the first record that names it. */
zescore_status zescore_enable(zescore_subscriber subscriber, zescore_domain domain);
zescore_status zescore_disable(zescore_subscriber subscriber, zescore_domain domain);

/* No further callback begins, not even an EXIT. Outside a callback, this first delivers the
 * completions of finished work, and returns after the release. Inside one it never waits, and the
 * last callback to return brings the release about. */
zescore_status zescore_unsubscribe(zescore_subscriber subscriber);

/* Delivers the completions of all work that has finished, and all warnings. It does not wait for
 * the device. Without it they come some tens of milliseconds later.
 *
 * ZESCORE_IN_CALLBACK: it would wait for the callback that has called it. */
zescore_status zescore_flush(void);

/* This process is to write no experiment, unless the user has asked for one: with `zescore run`,
 * SCOREP_ENABLE_TRACING, SCOREP_ENABLE_PROFILING or SCOREP_EXPERIMENT_DIRECTORY.
 *
 * ZESCORE_TOO_LATE: the measurement has begun. */
zescore_status zescore_forgo_experiment(void);

/* Nanoseconds of CLOCK_MONOTONIC_RAW. */
uint64_t zescore_now(void);

/* Both give a static string for any value. */
const char* zescore_status_message(zescore_status status);
const char* zescore_domain_name(zescore_domain domain);

#ifdef __cplusplus
}
#endif

#endif
