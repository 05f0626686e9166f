// A tool for OMPT that says when it is started.

#include <stdio.h>

static int initialize(void) { return puts("the tool has started") >= 0; }

static void finalize(void) {}

void* ompt_start_tool(void)
{
    static void* tool[] = {initialize, finalize, NULL};
    return tool;
}
