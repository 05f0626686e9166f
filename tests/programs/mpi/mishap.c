// To be preloaded into one rank, where it makes something go wrong.
//
//     MISHAP=deletion   the directory `out` is deleted as soon as rank 0 has decided there
//     MISHAP=send       each send fails in MPI_Finalize

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided);
int PMPI_Finalize(void);

static int is(const char* mishap)
{
    const char* chosen = getenv("MISHAP");
    return chosen && !strcmp(chosen, mishap);
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided)
{
    const char* deletion = "env -i /bin/sh -c 'until [ -L out/journal-*/roll-call.*/verdict ]; "
                           "do sleep 0.01; done; rm -rf out'";
    const int result = PMPI_Init_thread(argc, argv, required, provided);
    return result || (is("deletion") && system(deletion));
}

// zescore finds PMPI_Send in the library itself, so the function's code is overwritten.
int MPI_Finalize(void)
{
    static const unsigned char return_1[] = {0xb8, 1, 0, 0, 0, 0xc3};
    char* send = dlsym(RTLD_NEXT, "PMPI_Send");
    if (is("send")) {
        if (mprotect(send - (uintptr_t)send % 4096, 2 * 4096, PROT_READ | PROT_WRITE | PROT_EXEC))
            abort();
        memcpy(send, return_1, sizeof return_1);
    }
    return PMPI_Finalize();
}
