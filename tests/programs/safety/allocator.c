// An allocator of the program's own, with functions that it calls while it holds its lock.

#include <pthread.h>
#include <stddef.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void* carve(size_t count, size_t size)
{
    return count == 1 ? __libc_malloc(size) : __libc_calloc(count, size);
}

static void* carve_under_lock(size_t count, size_t size)
{
    pthread_mutex_lock(&lock);
    void* block = carve(count, size);
    pthread_mutex_unlock(&lock);
    return block;
}

void* malloc(size_t size)
{
    return carve_under_lock(1, size);
}

void* calloc(size_t count, size_t size)
{
    return carve_under_lock(2, (count * size + 1) / 2);
}
