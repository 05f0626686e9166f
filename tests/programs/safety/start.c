// start HOW PROGRAM: starts the program with nothing in its environment but the way to the loader.

#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int status_of(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) != child || status != 0;
}

static char* given[] = {NULL, NULL};

static void* spawn(void* arguments)
{
    pid_t child;
    exit(posix_spawn(&child, *(char**)arguments, NULL, NULL, arguments, given) || status_of(child));
}

// As a plug-in, this starts the program that $WORK names.
void work(void)
{
    if (asprintf(&given[0], "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) >= 0)
        spawn((char*[]){getenv("WORK"), NULL});
}

int main(int, char** argv)
{
    const char *how = argv[1], *program = argv[2];
    if (asprintf(&given[0], "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) < 0)
        return 2;

    pid_t child;
    if (!strcmp(how, "execve"))
        execve(program, argv + 2, given);
    if (!strcmp(how, "execle"))
        execle(program, program, "1", "2", "3", "4", "5", "6", NULL, given);
    if (!strcmp(how, "posix_spawn"))
        spawn(argv + 2);
    if (!strcmp(how, "small-stack")) {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 32768);
        return pthread_create(&thread, &small, spawn, argv + 2) || pthread_join(thread, NULL);
    }
    if (!strcmp(how, "vfork")) {
        if ((child = vfork()) == 0)
            _exit(execve(program, argv + 2, given));
        return status_of(child);
    }

    clearenv();
    putenv(given[0]);
    if (!strcmp(how, "execl"))
        execl(program, program, NULL);
    if (!strcmp(how, "execvp"))
        execvp(program, argv + 2);
    if (!strcmp(how, "system"))
        return system(program) != 0;
    if (!strcmp(how, "popen"))
        return pclose(popen(program, "w")) != 0;
    return 2;
}
