// steps WHAT COUNT...: visits a region, each time with another `number`, `text` or `name`. When the
// visits reach a COUNT, the program prints the most memory that it has had, in KiB.

#include <scorep/SCOREP_User.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static void step(const char* what, long number)
{
    char text[32];
    snprintf(text, sizeof text, "step %ld", number);
    const char* name = strcmp(what, "name") ? "step" : text;
    SCOREP_USER_REGION_BY_NAME_BEGIN(name, SCOREP_USER_REGION_TYPE_COMMON)
    if (!strcmp(what, "number"))
        SCOREP_USER_PARAMETER_INT64("number", number)
    if (!strcmp(what, "text"))
        SCOREP_USER_PARAMETER_STRING("text", text)
    SCOREP_USER_REGION_BY_NAME_END(name)
}

int main(int argc, char** argv)
{
    long number = 0;
    for (int argument = 2; argument < argc; ++argument) {
        for (long count = atol(argv[argument]); number < count; ++number)
            step(argv[1], number);
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_maxrss);
    }
}
