// Records what CUPTI shows of a program with one thread, as the tape that `player.c` plays.
//
//   TAPE=FILE CUDA_INJECTION64_PATH=recorder.so PROGRAM
//
// A tape has one entry a line. Times are nanoseconds of CLOCK_MONOTONIC_RAW.
//
//   call TIME SITE DOMAIN ID NAME CONTEXT CORRELATION RESULT SYMBOL ARGUMENTS POINTEE
//   resource ID CONTEXT STREAM_HANDLE STREAM
//   name ADDRESS SYMBOL
//   buffer TIME
//   record BYTES                       (of the buffer before it)
//
// ARGUMENTS and BYTES are hexadecimal; POINTEE is what the first argument points at. `-` is none.

#include <cupti.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Small, so that a short program fills several.
enum { BUFFER_BYTES = 4096 };

static FILE *tape;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void hex(const void *bytes, size_t count) {
    fputs(bytes ? " " : " -", tape);
    for (size_t i = 0; bytes && i < count; i++) fprintf(tape, "%02x", ((const uint8_t *)bytes)[i]);
}

static void call(CUpti_CallbackDomain domain, CUpti_CallbackId id, const CUpti_CallbackData *data) {
    const char *name;
    if (cuptiGetCallbackName(domain, id, &name) != CUPTI_SUCCESS) return;
    int is_driver = domain == CUPTI_CB_DOMAIN_DRIVER_API, is_launch = !!strstr(name, "cuLaunchKernel");
    int allocates = strstr(name, "Alloc") && strstr(name, "cuMem");
    int matters = is_driver && (strstr(name, "Launch") || strstr(name, "cuMem"));
    // These are by the hundred, and tell nothing.
    if (strstr(name, "GetProcAddress") || strstr(name, "DeviceGetAttribute")) return;

    int result = is_driver && data->callbackSite == CUPTI_API_EXIT ? *(int *)data->functionReturnValue : 0;
    fprintf(tape, "call %" PRIu64 " %d %d %u %s %u %u %d %s", now(), data->callbackSite, domain, id, name,
            data->context ? data->contextUid : 0, data->correlationId, result,
            is_launch && data->symbolName ? data->symbolName : "-");
    hex(matters ? data->functionParams : NULL, 56);
    int follow = allocates || strstr(name, "cuLaunchKernelEx");
    hex(follow ? *(void *const *)data->functionParams : NULL, allocates ? 8 : sizeof(CUlaunchConfig));
    fputc('\n', tape);
}

static void resource(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id > CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING && id != CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) return;
    int has_stream = id == CUPTI_CBID_RESOURCE_STREAM_CREATED || id == CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING;
    uint32_t context = 0, stream = 0;
    CUstream handle = has_stream ? data->resourceHandle.stream : NULL;
    if (id != CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) cuptiGetContextId(data->context, &context);
    if (has_stream || id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) cuptiGetStreamIdEx(data->context, handle, 0, &stream);
    fprintf(tape, "resource %u %u %" PRIuPTR " %u\n", id, context, (uintptr_t)handle, stream);
}

static void callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)user;
    if (!data) return;
    flockfile(tape);
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) resource(id, data);
    else call(domain, id, data);
    funlockfile(tape);
}

static void requested(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, *size = BUFFER_BYTES);
    *most_records = 0;
}

static void completed(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) {
    (void)context, (void)stream, (void)size;
    flockfile(tape);
    fprintf(tape, "buffer %" PRIu64 "\n", now());
    CUpti_Activity *record = NULL;
    for (int more = cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS; more;) {
        const uint8_t *start = (const uint8_t *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
            const char *name = ((CUpti_ActivityKernel9 *)record)->name;
            fprintf(tape, "name %" PRIuPTR " %s\n", (uintptr_t)name, name);
        }
        more = cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;
        fputs("record", tape);
        hex(start, (more ? (const uint8_t *)record : buffer + valid) - start);
        fputc('\n', tape);
    }
    funlockfile(tape);
    free(buffer);
}

static void finish(void) {
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    fflush(tape);
}

int InitializeInjection(void) {
    CUpti_SubscriberHandle subscriber;
    tape = fopen(getenv("TAPE"), "w");
    if (!tape || cuptiSubscribe(&subscriber, callback, NULL) != CUPTI_SUCCESS) abort();
    cuptiActivityRegisterTimestampCallback(now);
    cuptiActivityRegisterCallbacks(requested, completed);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET);
    atexit(finish);
    return 1;
}
