// linger SECONDS [SIGNAL]: launches ten kernels, sleeps, and raises the signal.

#include <signal.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char** argv)
{
    gpu_work("step");
    sleep(atoi(argv[1]));
    return argc > 2 && raise(atoi(argv[2]));
}
