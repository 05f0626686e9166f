/* The types and constants of the user API. Sizes and values are those of Score-P's interface, so
 * an object file works with either library. */

#ifndef SCOREP_USER_TYPES_H
#define SCOREP_USER_TYPES_H

#include <stddef.h>
#include <stdint.h>

/* Handles, each with the value that it has to start out with. */

typedef struct SCOREP_User_Region* SCOREP_User_RegionHandle;
#define SCOREP_USER_INVALID_REGION NULL

typedef uint64_t SCOREP_User_ParameterHandle;
#define SCOREP_USER_INVALID_PARAMETER UINT64_MAX

typedef uint32_t SCOREP_SamplingSetHandle; /* A metric. */
#define SCOREP_INVALID_SAMPLING_SET 0

typedef uint32_t SCOREP_SourceFileHandle;
#define SCOREP_INVALID_SOURCE_FILE 0
#define SCOREP_INVALID_LINE_NO 0

typedef struct SCOREP_User_Topology* SCOREP_User_CartesianTopologyHandle;
#define SCOREP_USER_INVALID_CARTESIAN_TOPOLOGY NULL
#define SCOREP_USER_INVALID_TOPOLOGY (-1)

/* What a region is. These are bits, and may be combined. */
typedef uint32_t SCOREP_User_RegionType;
#define SCOREP_USER_REGION_TYPE_COMMON 0
#define SCOREP_USER_REGION_TYPE_FUNCTION 1
#define SCOREP_USER_REGION_TYPE_LOOP 2
#define SCOREP_USER_REGION_TYPE_DYNAMIC 4 /* Each visit is kept apart, by a parameter. */
#define SCOREP_USER_REGION_TYPE_PHASE 8

/* The type of a metric's values. */
typedef uint32_t SCOREP_User_MetricType;
#define SCOREP_USER_METRIC_TYPE_INT64 0
#define SCOREP_USER_METRIC_TYPE_UINT64 1
#define SCOREP_USER_METRIC_TYPE_DOUBLE 2

/* With either context, a value belongs to the call path on which it is reported. */
#define SCOREP_USER_METRIC_CONTEXT_GLOBAL 0
#define SCOREP_USER_METRIC_CONTEXT_CALLPATH 1

#endif
