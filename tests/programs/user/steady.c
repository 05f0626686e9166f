// Prints how often its thread allocates in a first round of calls, and in a hundred more.

#include <scorep/SCOREP_User.h>

#include <stdio.h>

void* __libc_malloc(size_t bytes);
void* __libc_realloc(void* memory, size_t bytes);

static __thread int allocations;

void* malloc(size_t bytes)
{
    ++allocations;
    return __libc_malloc(bytes);
}

void* realloc(void* memory, size_t bytes)
{
    ++allocations;
    return __libc_realloc(memory, bytes);
}

// With this, zescore takes its memory from `malloc`, as it does for a sanitizer.
void __sanitizer_print_stack_trace(void)
{
}

static int allocations_in(int rounds)
{
    SCOREP_USER_REGION_DEFINE(step)
    SCOREP_USER_METRIC_LOCAL(load)
    const int before = allocations;
    for (int i = 0; i < rounds; ++i) {
        SCOREP_USER_REGION_BEGIN(step, "step", SCOREP_USER_REGION_TYPE_DYNAMIC)
        SCOREP_USER_REGION_BY_NAME_BEGIN("named", SCOREP_USER_REGION_TYPE_COMMON)
        SCOREP_USER_PARAMETER_INT64("round", i)
        SCOREP_USER_PARAMETER_STRING("method", "cg")
        SCOREP_USER_METRIC_INIT(load, "load", "%", SCOREP_USER_METRIC_TYPE_DOUBLE, 0)
        SCOREP_USER_METRIC_DOUBLE(load, i)
        SCOREP_USER_REGION_BY_NAME_END("named")
        SCOREP_USER_REGION_END(step)
        SCOREP_RECORDING_OFF()
        SCOREP_RECORDING_ON()
    }
    return allocations - before;
}

int main(void)
{
    const int first = allocations_in(1);
    printf("%d %d\n", first, allocations_in(100));
}
