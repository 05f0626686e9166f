// static-parent PROGRAM ARGUMENT...: runs the program without LD_PRELOAD. It is linked statically.

#include <stdlib.h>
#include <unistd.h>

int main(int, char** argv)
{
    unsetenv("LD_PRELOAD");
    return execv(argv[1], argv + 1);
}
