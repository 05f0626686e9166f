// The least that a client of CUPTI can cost: it enables the records and callbacks that zescore does
// by default, with buffers of the same size, and throws all of them away.

#include <cupti.h>
#include <stdlib.h>
#include <string.h>

static void ignore(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {}

static void lend(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(*size = 256 << 10);
    *most_records = 0;
}

static void take_back(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid) { free(buffer); }

// As in hooks/bindings/cupti/src/functions.rs.
static int is_query(const char *name) {
    int asks = strstr(name, "Get") || strstr(name, "Query") || strstr(name, "Peek") || strstr(name, "IsCapturing") ||
               strstr(name, "CallConfiguration");
    return asks && !strstr(name, "Module") && !strstr(name, "Library") && !strstr(name, "GetDeviceCount");
}

static void check(CUptiResult result) {
    if (result != CUPTI_SUCCESS) abort();
}

int InitializeInjection(void) {
    CUpti_SubscriberHandle subscriber;
    check(cuptiSubscribe(&subscriber, ignore, NULL));
    check(cuptiActivityRegisterCallbacks(lend, take_back));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2));
    check(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET));
    for (int domain = CUPTI_CB_DOMAIN_DRIVER_API; domain <= CUPTI_CB_DOMAIN_RUNTIME_API; domain++) {
        for (int id = 1; id < 2048; id++) {
            const char *name;
            if (cuptiGetCallbackName(domain, id, &name) == CUPTI_SUCCESS && !is_query(name))
                cuptiEnableCallback(1, subscriber, domain, id);
        }
    }
    int resources[] = {CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
                       CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                       CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED};
    for (size_t i = 0; i < sizeof resources / sizeof *resources; i++)
        check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]));
    return 1;
}
