// Preloaded into the `zescore` command, this does what a later run does: it moves `results` aside and
// makes a new one. That happens before the file call number MOVE_AT, counted from the first journal.

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void count_call(void)
{
    static _Atomic int calls;
    glob_t journals;
    if (strcmp(program_invocation_short_name, "zescore")
        || glob("results/journal-*/*.zs?", 0, NULL, &journals))
        return;
    globfree(&journals);
    if (calls++ == atoi(getenv("MOVE_AT"))
        && (renameat(AT_FDCWD, "results", AT_FDCWD, "results-aside")
            || mkdirat(AT_FDCWD, "results", 0777)))
        abort();
}

#define NEXT(function) (count_call(), (__typeof__(&function))dlsym(RTLD_NEXT, #function))

DIR* opendir(const char* path) { return NEXT(opendir)(path); }
int mkdir(const char* path, mode_t mode) { return NEXT(mkdir)(path, mode); }
int rename(const char* from, const char* to) { return NEXT(rename)(from, to); }
int rmdir(const char* path) { return NEXT(rmdir)(path); }
