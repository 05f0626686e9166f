// open HOW LIBRARY: opens a plug-in, calls its `work`, and prints which libgcc_s it has found.
// HOW is `local`, `deepbind` or `namespace`.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int, char** argv)
{
    const int flags = RTLD_LAZY | (strcmp(argv[1], "deepbind") ? 0 : RTLD_DEEPBIND);
    void* plugin = strcmp(argv[1], "namespace") ? dlopen(argv[2], flags)
                                                : dlmopen(LM_ID_NEWLM, argv[2], flags);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    void (*work)(void) = dlsym(plugin, "work");
    work();

    Dl_info unwinder;
    if (dladdr(dlsym(plugin, "_Unwind_Resume"), &unwinder))
        puts(unwinder.dli_fname);
}
