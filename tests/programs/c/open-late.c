// Runs a program that was built as a library, as a plug-in host or Python would: nothing here
// links to the Level Zero loader, which arrives late and locally, and goes with dlclose.
//
// Usage: open-late LIBRARY...

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv)
{
    for (int i = 1; i < argc; ++i) {
        void* library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) {
            fprintf(stderr, "open-late: %s\n", dlerror());
            return EXIT_FAILURE;
        }
        int (*library_main)(void) = (int (*)(void))dlsym(library, "main");
        const int status = library_main();
        if (status != EXIT_SUCCESS)
            return status;
        dlclose(library);
    }
    return EXIT_SUCCESS;
}
