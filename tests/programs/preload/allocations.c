// Counts the allocations that libzescore.so makes, for each thread.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);

static __thread __attribute__((tls_model("initial-exec"))) long allocations = -1;

// Counting begins with the first call.
long allocations_by_zescore(void)
{
    return allocations < 0 ? allocations = 0 : allocations;
}

static void note(void* caller)
{
    Dl_info place;
    if (allocations >= 0 && dladdr(caller, &place) && strstr(place.dli_fname, "libzescore.so"))
        ++allocations;
}

void* malloc(size_t size)
{
    note(__builtin_return_address(0));
    return __libc_malloc(size);
}

void* calloc(size_t count, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_calloc(count, size);
}

void* realloc(void* block, size_t size)
{
    note(__builtin_return_address(0));
    return __libc_realloc(block, size);
}

// With this, zescore takes its memory from `malloc`, as it does for a sanitizer.
void __sanitizer_print_stack_trace(void)
{
}
