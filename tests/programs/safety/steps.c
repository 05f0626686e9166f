// steps WHAT COUNT: visits a region so many times, each time with another `number`, `text` or `name`.
// Then it prints the most memory that it has had, in KiB.

#include <scorep/SCOREP_User.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

int main(int, char** argv)
{
    const char* what = argv[1];
    for (long number = 0; number < atol(argv[2]); ++number) {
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
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}
