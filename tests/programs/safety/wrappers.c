// A preloaded tool that wraps I/O and threads, as Score-P and Darshan do. At its end it prints how
// many calls it has seen. It names each one that has come from libzescore.so at once.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static atomic_long calls;

static void note(const char* name, void* caller)
{
    Dl_info place;
    ++calls;
    if (dladdr(caller, &place) && strstr(place.dli_fname, "libzescore.so"))
        dprintf(1, "zescore has called %s\n", name);
}

__attribute__((destructor)) static void report(void)
{
    dprintf(1, "%ld calls\n", calls);
}

// None of the functions has more than six arguments, and all those are integers or pointers.
typedef long Function(long, long, long, long, long, long);

#define WRAP(name)                                                          \
    Function wrap_##name __asm__(#name);                                    \
    long wrap_##name(long a, long b, long c, long d, long e, long f)        \
    {                                                                       \
        note(#name, __builtin_return_address(0));                           \
        return ((Function*)dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f);      \
    }

WRAP(open) WRAP(open64) WRAP(openat) WRAP(openat64) WRAP(creat) WRAP(close) WRAP(read) WRAP(readv)
WRAP(pread) WRAP(pread64) WRAP(write) WRAP(writev) WRAP(pwrite) WRAP(pwrite64) WRAP(lseek) WRAP(lseek64)
WRAP(fsync) WRAP(fdatasync) WRAP(fcntl) WRAP(dup) WRAP(dup2) WRAP(unlink) WRAP(unlinkat) WRAP(rename)
WRAP(mkdir) WRAP(closedir) WRAP(fopen) WRAP(fwrite) WRAP(pthread_create) WRAP(pthread_join)
WRAP(pthread_detach) WRAP(pthread_mutex_lock) WRAP(pthread_cond_wait)
