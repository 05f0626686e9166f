// Prints which optional libraries it finds, by weak references and by `dlsym`.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define PROBE(name)                                                             \
    do {                                                                        \
        extern void name(void) __attribute__((weak));                           \
        printf(#name " %d %d %d\n", !!name, !!dlsym(RTLD_DEFAULT, #name),       \
               !!dlsym(dlopen(NULL, RTLD_LAZY), #name));                        \
    } while (0)

void work(void)
{
    PROBE(MPI_Init);
    PROBE(MPI_Finalize);
    PROBE(mpi_init_);
    PROBE(cuptiSubscribe);
    PROBE(zetContextActivateMetricGroups);
}

// Libraries choose their way this early.
__attribute__((constructor)) static void start(void)
{
    work();
}

int main(void)
{
    work();
}
