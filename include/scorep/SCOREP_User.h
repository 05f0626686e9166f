/* The macros with which C and C++ sources mark regions, parameters and metrics: zescore's header
 * for the user API of Score-P. See doc/user/user-regions.md.
 *
 * Compile with -DSCOREP_USER_ENABLE and link with -lzescore. Without that definition the macros
 * leave nothing behind, and their arguments are not evaluated.
 *
 * Each macro brings its own semicolon, since annotated sources count on that. */

#ifndef SCOREP_USER_H
#define SCOREP_USER_H

#ifdef SCOREP_USER_ENABLE
#include <scorep/SCOREP_User_Functions.h>
#define ZESCORE_IF_ENABLED(...) __VA_ARGS__
#else
#define ZESCORE_IF_ENABLED(...)
#endif

#define ZESCORE_PASTE_EXPANDED(a, b) a##b
#define ZESCORE_PASTE(a, b) ZESCORE_PASTE_EXPANDED(a, b)

#define ZESCORE_MARK(function, handle, name, type)                                               \
    ZESCORE_IF_ENABLED(function(&(handle), &SCOREP_User_LastFileName,                            \
                                &SCOREP_User_LastFileHandle, name, type, __FILE__, __LINE__);)

/* Regions with a handle. BEGIN is INIT and ENTER in one. */

#define SCOREP_USER_REGION_DEFINE(handle) \
    ZESCORE_IF_ENABLED(static SCOREP_User_RegionHandle handle = SCOREP_USER_INVALID_REGION;)
#define SCOREP_USER_GLOBAL_REGION_DEFINE(handle) \
    ZESCORE_IF_ENABLED(SCOREP_User_RegionHandle handle = SCOREP_USER_INVALID_REGION;)
#define SCOREP_USER_GLOBAL_REGION_EXTERNAL(handle) \
    ZESCORE_IF_ENABLED(extern SCOREP_User_RegionHandle handle;)

#define SCOREP_USER_REGION_BEGIN(handle, name, type) \
    ZESCORE_MARK(SCOREP_User_RegionBegin, handle, name, type)
#define SCOREP_USER_REGION_INIT(handle, name, type) \
    ZESCORE_MARK(SCOREP_User_RegionInit, handle, name, type)
#define SCOREP_USER_REGION_ENTER(handle) ZESCORE_IF_ENABLED(SCOREP_User_RegionEnter(handle);)
#define SCOREP_USER_REGION_END(handle) ZESCORE_IF_ENABLED(SCOREP_User_RegionEnd(handle);)

/* Regions by name. They may begin in many places, so they have no file and no line. */

#define SCOREP_USER_REGION_BY_NAME_BEGIN(name, type) \
    ZESCORE_IF_ENABLED(SCOREP_User_RegionByNameBegin(name, type, "", 0);)
#define SCOREP_USER_REGION_BY_NAME_END(name) ZESCORE_IF_ENABLED(SCOREP_User_RegionByNameEnd(name);)

/* The enclosing function as a region. Only Fortran has a use for FUNC_DEFINE. */

#ifndef SCOREP_USER_FUNCTION_NAME
#define SCOREP_USER_FUNCTION_NAME __func__
#endif

#define SCOREP_USER_FUNC_DEFINE()
#define SCOREP_USER_FUNC_BEGIN()                                          \
    SCOREP_USER_REGION_DEFINE(zescore_function)                           \
    SCOREP_USER_REGION_BEGIN(zescore_function, SCOREP_USER_FUNCTION_NAME, \
                             SCOREP_USER_REGION_TYPE_FUNCTION)
#define SCOREP_USER_FUNC_END() SCOREP_USER_REGION_END(zescore_function)

/* The rest of the enclosing scope as a region, however that is left. In C it does nothing. */

#ifdef __cplusplus
#define SCOREP_USER_REGION(name, type)                                                    \
    SCOREP_USER_REGION_DEFINE(ZESCORE_PASTE(zescore_region_, __LINE__))                   \
    ZESCORE_IF_ENABLED(SCOREP_User_RegionClass ZESCORE_PASTE(zescore_scope_, __LINE__)(   \
        &ZESCORE_PASTE(zescore_region_, __LINE__), name, type, &SCOREP_User_LastFileName, \
        &SCOREP_User_LastFileHandle, __FILE__, __LINE__);)
#else
#define SCOREP_USER_REGION(name, type)
#endif

/* Rewind regions, which are plain ones for zescore. */

#define SCOREP_USER_REWIND_DEFINE(handle) SCOREP_USER_REGION_DEFINE(handle)
#define SCOREP_USER_REWIND_POINT(handle, name) \
    ZESCORE_MARK(SCOREP_User_RewindRegionBegin, handle, name, SCOREP_USER_REGION_TYPE_COMMON)
#define SCOREP_USER_REWIND_CHECK(handle, discard) \
    ZESCORE_IF_ENABLED(SCOREP_User_RewindRegionEnd(handle, discard);)

/* Parameters of the innermost open region's present visit. */

#define ZESCORE_PARAMETER(function, name, value)                                              \
    ZESCORE_IF_ENABLED({                                                                      \
        static SCOREP_User_ParameterHandle zescore_parameter = SCOREP_USER_INVALID_PARAMETER; \
        function(&zescore_parameter, name, value);                                            \
    })

#define SCOREP_USER_PARAMETER_INT64(name, value) \
    ZESCORE_PARAMETER(SCOREP_User_ParameterInt64, name, value)
#define SCOREP_USER_PARAMETER_UINT64(name, value) \
    ZESCORE_PARAMETER(SCOREP_User_ParameterUint64, name, value)
#define SCOREP_USER_PARAMETER_STRING(name, value) \
    ZESCORE_PARAMETER(SCOREP_User_ParameterString, name, value)

/* Metrics. */

#define SCOREP_USER_METRIC_LOCAL(handle) \
    ZESCORE_IF_ENABLED(static SCOREP_SamplingSetHandle handle = SCOREP_INVALID_SAMPLING_SET;)
#define SCOREP_USER_METRIC_GLOBAL(handle) \
    ZESCORE_IF_ENABLED(SCOREP_SamplingSetHandle handle = SCOREP_INVALID_SAMPLING_SET;)
#define SCOREP_USER_METRIC_EXTERNAL(handle) \
    ZESCORE_IF_ENABLED(extern SCOREP_SamplingSetHandle handle;)

#define SCOREP_USER_METRIC_INIT(handle, name, unit, type, context) \
    ZESCORE_IF_ENABLED(SCOREP_User_InitMetric(&(handle), name, unit, type, context);)
#define SCOREP_USER_METRIC_INT64(handle, value) \
    ZESCORE_IF_ENABLED(SCOREP_User_TriggerMetricInt64(handle, value);)
#define SCOREP_USER_METRIC_UINT64(handle, value) \
    ZESCORE_IF_ENABLED(SCOREP_User_TriggerMetricUint64(handle, value);)
#define SCOREP_USER_METRIC_DOUBLE(handle, value) \
    ZESCORE_IF_ENABLED(SCOREP_User_TriggerMetricDouble(handle, value);)

/* Recording, for all threads of the process. IS_ON is an expression. */

#define SCOREP_RECORDING_ON() ZESCORE_IF_ENABLED(SCOREP_User_EnableRecording();)
#define SCOREP_RECORDING_OFF() ZESCORE_IF_ENABLED(SCOREP_User_DisableRecording();)
#ifdef SCOREP_USER_ENABLE
#define SCOREP_RECORDING_IS_ON() SCOREP_User_RecordingEnabled()
#else
#define SCOREP_RECORDING_IS_ON() 0
#endif

/* Topologies, which zescore ignores. CREATE declares the handle; only Fortran needs DEFINE. */

#define SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(handle)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(handle, name, dimensions)           \
    ZESCORE_IF_ENABLED(SCOREP_User_CartesianTopologyHandle handle =               \
                           SCOREP_USER_INVALID_CARTESIAN_TOPOLOGY;                \
                       SCOREP_User_CartTopologyCreate(&handle, name, dimensions);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(handle, size, periodic, name) \
    ZESCORE_IF_ENABLED(SCOREP_User_CartTopologyAddDim(handle, size, periodic, name);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(handle) \
    ZESCORE_IF_ENABLED(SCOREP_User_CartTopologyInit(handle);)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(handle, dimensions, ...) \
    ZESCORE_IF_ENABLED(SCOREP_User_CartTopologySetCoords(handle, dimensions, __VA_ARGS__);)

#endif
