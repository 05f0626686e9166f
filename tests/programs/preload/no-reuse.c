// Gives each allocation of 4 to 8 KiB pages of its own, and makes those inaccessible when it is
// freed. A use after free then crashes. An immediate list of Intel's driver has that size.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

void* __libc_malloc(size_t bytes);
void* __libc_realloc(void* old, size_t bytes);
void __libc_free(void* block);

enum { SMALLEST = 4096, BLOCK = 8192, BLOCKS = 1 << 17 };

static _Alignas(4096) char blocks[BLOCKS][BLOCK];
static _Atomic size_t used;

static bool is_ours(const void* block)
{
    return (uintptr_t)block - (uintptr_t)blocks < sizeof blocks;
}

void* malloc(size_t bytes)
{
    const size_t index = SMALLEST <= bytes && bytes <= BLOCK ? used++ : BLOCKS;
    return index < BLOCKS ? blocks[index] : __libc_malloc(bytes);
}

void free(void* block)
{
    if (is_ours(block))
        mprotect(block, BLOCK, PROT_NONE);
    else
        __libc_free(block);
}

void* realloc(void* old, size_t bytes)
{
    if (!is_ours(old))
        return __libc_realloc(old, bytes);
    void* block = memcpy(__libc_malloc(bytes), old, bytes < BLOCK ? bytes : BLOCK);
    free(old);
    return block;
}
