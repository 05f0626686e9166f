// Makes 65,535 call paths, and idles. Before and after that it prints how much it has written.

#include <stdlib.h>
#include <unistd.h>

static void right(int depth);

static void left(int depth)
{
    if (depth > 0)
        left(depth - 1), right(depth - 1);
}

static void right(int depth)
{
    if (depth > 0)
        left(depth - 1), right(depth - 1);
}

int main(void)
{
    left(15);
    sleep(3);
    const char* measure = "sed -n 's/wchar: //p' /proc/$PPID/io";
    const int first = system(measure);
    sleep(3);
    return first || system(measure);
}
