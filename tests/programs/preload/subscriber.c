// An XPTI subscriber, as a user's own tool would be. It prints the SYCL runtime's tasks and
// submitting calls.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TASK_BEGIN = 10, CALL_BEGIN = 28, CALL_END = 29 };

struct call {
    uint32_t function;
    const char* name;
};

typedef void callback(uint16_t kind, void* parent, void* event, uint64_t instance, const void* data);

static void hear(uint16_t kind, void* parent, void* event, uint64_t instance, const void* data)
{
    (void)parent, (void)instance;
    const struct call* call = data;
    if (kind == TASK_BEGIN)
        puts("task");
    else if (strncmp(call->name, "urEnqueue", strlen("urEnqueue")) == 0)
        printf("%s %s with %s event\n", kind == CALL_BEGIN ? "begin" : "end", call->name,
               event ? "an" : "no");
}

void xptiTraceInit(unsigned major, unsigned minor, const char* version, const char* stream)
{
    (void)major, (void)minor, (void)version;
    void* framework = dlopen(getenv("XPTI_FRAMEWORK_DISPATCHER"), RTLD_LAZY);
    uint8_t (*stream_id)(const char*) = dlsym(framework, "xptiRegisterStream");
    int32_t (*subscribe)(uint8_t, uint16_t, callback*) = dlsym(framework, "xptiRegisterCallback");
    if (strcmp(stream, "sycl") == 0) {
        subscribe(stream_id(stream), TASK_BEGIN, hear);
    } else if (strcmp(stream, "ur.call") == 0) {
        subscribe(stream_id(stream), CALL_BEGIN, hear);
        subscribe(stream_id(stream), CALL_END, hear);
    }
}

void xptiTraceFinish(const char* stream)
{
    (void)stream;
}
