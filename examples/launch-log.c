/* A tool that logs each queue, and how long each operation waited and ran.
 *
 *     cc -shared -fPIC launch-log.c $(pkg-config --cflags --libs zescore) -o liblaunch-log.so
 *     LD_PRELOAD="libzescore.so ./liblaunch-log.so" ./app
 *
 * It can also be compiled into the program.
 */

#include <zescore/callbacks.h>

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* A dispatch that has not completed. */
struct pending {
    uint64_t dispatch_id;
    uint64_t time;
    struct pending* next;
};

enum { BUCKETS = 1024 };

struct log {
    pthread_mutex_t lock; /* Callbacks come on several threads. */
    struct pending* pending[BUCKETS];
    uint64_t operations;
    uint64_t waited;
};

static void remember(struct log* log, uint64_t dispatch_id, uint64_t time)
{
    struct pending** bucket = &log->pending[dispatch_id % BUCKETS];
    struct pending* entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (struct pending){dispatch_id, time, *bucket};
        *bucket = entry;
    }
}

/* The time of the dispatch, or 0 if it came before we subscribed. */
static uint64_t recall(struct log* log, uint64_t dispatch_id)
{
    struct pending** link = &log->pending[dispatch_id % BUCKETS];
    while (*link && (*link)->dispatch_id != dispatch_id)
        link = &(*link)->next;
    if (!*link)
        return 0;
    struct pending* entry = *link;
    const uint64_t time = entry->time;
    *link = entry->next;
    free(entry);
    return time;
}

static void complete(struct log* log, const zescore_completion_record* done)
{
    const uint64_t dispatched = recall(log, done->dispatch_id);
    log->operations++;
    if (done->outcome != ZESCORE_OUTCOME_TIMED)
        fprintf(stderr, "launch-log: queue %" PRIu64 ": %s is lost: %s\n", done->queue_id,
                done->operation->name, done->reason);
    else if (dispatched)
        fprintf(stderr, "launch-log: queue %" PRIu64 ": %s waited %" PRIu64 " ns, ran %" PRIu64 " ns\n",
                done->queue_id, done->operation->name, done->start - dispatched,
                done->end - done->start);
}

static void on_record(const zescore_head* head, zescore_slot* slot, void* data)
{
    struct log* log = data;
    if (head->phase == ZESCORE_PHASE_ENTER) {
        slot->number = head->time;
        return;
    }
    pthread_mutex_lock(&log->lock);
    switch (head->domain) {
    case ZESCORE_DOMAIN_QUEUE_CREATED: {
        const zescore_queue_record* queue = (const zescore_queue_record*)head;
        if (queue->call.result == 0)
            fprintf(stderr, "launch-log: queue %" PRIu64 " is on engine %" PRIu32 ".%" PRIu32 "\n",
                    queue->queue_id, queue->ordinal, queue->index);
        break;
    }
    case ZESCORE_DOMAIN_OPERATION_DISPATCHED: {
        const zescore_dispatch_record* dispatch = (const zescore_dispatch_record*)head;
        if (dispatch->call.result == 0)
            remember(log, dispatch->dispatch_id, slot->number);
        break;
    }
    case ZESCORE_DOMAIN_OPERATION_COMPLETED:
        complete(log, (const zescore_completion_record*)head);
        break;
    case ZESCORE_DOMAIN_HOST_SYNCHRONIZED:
        log->waited += head->time - slot->number;
        break;
    default:
        break;
    }
    pthread_mutex_unlock(&log->lock);
}

/* Every dispatch has had its completion by now, so nothing is pending. */
static void on_release(void* data)
{
    struct log* log = data;
    fprintf(stderr, "launch-log: %" PRIu64 " operations; the host waited %" PRIu64 " ns\n",
            log->operations, log->waited);
    pthread_mutex_destroy(&log->lock);
    free(log);
}

__attribute__((constructor)) static void start(void)
{
    static const zescore_domain domains[] = {
        ZESCORE_DOMAIN_QUEUE_CREATED, ZESCORE_DOMAIN_OPERATION_COMPLETED,
        ZESCORE_DOMAIN_OPERATION_DISPATCHED, ZESCORE_DOMAIN_HOST_SYNCHRONIZED};
    struct log* log = calloc(1, sizeof *log);
    if (!log)
        return;
    pthread_mutex_init(&log->lock, NULL);

    zescore_forgo_experiment();
    zescore_subscriber subscriber;
    const zescore_status status = zescore_subscribe(on_record, on_release, log, &subscriber);
    if (status != ZESCORE_OK) {
        fprintf(stderr, "launch-log: %s\n", zescore_status_message(status));
        free(log);
        return;
    }
    for (size_t i = 0; i < sizeof domains / sizeof *domains; i++)
        zescore_enable(subscriber, domains[i]);
}
