// With LIBRARY, a stand-in for Score-P that prints its arguments. Otherwise a program that calls it.

#include <scorep/SCOREP_User_Functions.h>

#include <stdarg.h>
#include <stdio.h>

void scorep_f_regionbynameend_(const char* name, size_t length);

#ifdef LIBRARY

void SCOREP_User_RegionBegin(SCOREP_User_RegionHandle* handle, const char** last_file_name,
                             SCOREP_SourceFileHandle* last_file, const char* name,
                             SCOREP_User_RegionType type, const char* file, uint32_t line)
{
    printf("%d %s %u %s %u %s %u\n", *handle == NULL, *last_file_name, *last_file, name, type, file,
           line);
}

void SCOREP_User_TriggerMetricDouble(SCOREP_SamplingSetHandle handle, double value)
{
    printf("%u %g\n", handle, value);
}

void SCOREP_User_CartTopologySetCoords(SCOREP_User_CartesianTopologyHandle handle,
                                       uint32_t dimensions, ...)
{
    va_list coordinates;
    va_start(coordinates, dimensions);
    while (dimensions-- > 0)
        printf("%d ", va_arg(coordinates, int));
    va_end(coordinates);
    printf("%d\n", handle == NULL);
}

bool SCOREP_User_RecordingEnabled(void)
{
    return false;
}

void scorep_f_regionbynameend_(const char* name, size_t length)
{
    printf("%.*s\n", (int)length, name);
}

#else

int main(void)
{
    SCOREP_User_RegionHandle handle = NULL;
    const char* last_file_name = "last";
    SCOREP_SourceFileHandle last_file = 3;
    // The first call of a function takes another way than later ones.
    for (int i = 0; i < 2; ++i) {
        SCOREP_User_RegionBegin(&handle, &last_file_name, &last_file, "name", 5, "file", 7);
        SCOREP_User_TriggerMetricDouble(4, 0.5);
        SCOREP_User_CartTopologySetCoords(NULL, 8, 1, 2, 3, 4, 5, 6, 7, 8);
        scorep_f_regionbynameend_("fortran", 4);
    }
    return SCOREP_User_RecordingEnabled();
}

#endif
