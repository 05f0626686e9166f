// Compiled with -DNAME=..., so that two of them differ in nothing but a name.

#include "work.h"

static void NAME(void)
{
    launch("from_plugin");
    __asm__ volatile("");
}

void (*entry)(void) = NAME;
