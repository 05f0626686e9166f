// Another tool that uses the compiler's hooks.

#include <stdatomic.h>
#include <stdio.h>

static atomic_long entered;

void __cyg_profile_func_enter(void* function, void* caller)
{
    (void)function, (void)caller;
    ++entered;
}

__attribute__((destructor)) static void report(void)
{
    if (entered > 0)
        printf("entered %ld functions\n", (long)entered);
}
