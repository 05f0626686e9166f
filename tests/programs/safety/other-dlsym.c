// A preloaded tool with a `dlsym` of its own, which says when the loader looks for a driver's
// functions. It finds the next `dlsym` by version, so that it passes other tools by.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

void* dlsym(void* library, const char* name)
{
    void* (*next)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    if (!strcmp(name, "zeGetGlobalProcAddrTable"))
        dprintf(1, "the other tool has seen the look-up\n");
    return next(library, name);
}
