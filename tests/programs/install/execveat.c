// Starts the program that its argument names. It uses execveat if it finds that function, which the C
// library has from 2.34 on, and which zescore exports with any.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

int main(int, char** argv)
{
    int (*start)(int, const char*, char**, char**, int) = dlsym(RTLD_DEFAULT, "execveat");
    if (start)
        return start(AT_FDCWD, argv[1], argv + 1, environ, 0);
    return execv(argv[1], argv + 1);
}
