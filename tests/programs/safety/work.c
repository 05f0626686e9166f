// Launches ten kernels, as a program or as a plug-in.

#include "work.h"

void work(void)
{
    gpu_work("step");
}

int main(void)
{
    work();
}
