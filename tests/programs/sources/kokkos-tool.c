// A tool for Kokkos that prints some of its events.

#include <stdint.h>
#include <stdio.h>

typedef struct {
    char name[64];
} Space;

void kokkosp_init_library(void) { puts("init"); }

void kokkosp_begin_parallel_reduce(const char* name, uint32_t, uint64_t* id)
{
    printf("reduce %s\n", name);
    *id = 77;
}

void kokkosp_end_parallel_reduce(uint64_t id) { printf("end %d\n", (int)id); }

void kokkosp_begin_deep_copy(Space space, const char* to, void*, Space, const char* from, void*, uint64_t bytes)
{
    printf("copy %s %s %s %d\n", from, to, space.name, (int)bytes);
}
