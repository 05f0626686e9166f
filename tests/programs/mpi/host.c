// Has no MPI, and checks that it finds none. Then it opens a library locally, as Python does with
// mpi4py, and calls its `main`.
//
// Usage: host LIBRARY [ARGUMENT...]

#include "../c/common.h"

#include <dlfcn.h>

int main(int argc, char** argv)
{
    if (dlsym(RTLD_DEFAULT, "MPI_Init") || !dlerror())
        FAIL("there seems to be an MPI");
    void* library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        FAIL("%s", dlerror());
    int (*run)(int, char**) = dlsym(library, "main");
    return run(argc - 1, argv + 1);
}
