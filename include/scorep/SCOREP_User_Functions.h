/* The functions behind the macros of SCOREP_User.h. Link with -lzescore.
 *
 * Any thread may call them, and threads may share handles. Strings are copied. */

#ifndef SCOREP_USER_FUNCTIONS_H
#define SCOREP_USER_FUNCTIONS_H

#include <scorep/SCOREP_User_Types.h>
#include <scorep/SCOREP_User_Variables.h>

#ifdef __cplusplus
extern "C" {
#else
#include <stdbool.h>
#endif

/* Regions. Init describes one, unless the handle has been initialised; Begin is Init and Enter. */
void SCOREP_User_RegionInit(SCOREP_User_RegionHandle* handle, const char** last_file_name,
                            SCOREP_SourceFileHandle* last_file, const char* name,
                            SCOREP_User_RegionType type, const char* file, uint32_t line);
void SCOREP_User_RegionBegin(SCOREP_User_RegionHandle* handle, const char** last_file_name,
                             SCOREP_SourceFileHandle* last_file, const char* name,
                             SCOREP_User_RegionType type, const char* file, uint32_t line);
void SCOREP_User_RegionEnter(SCOREP_User_RegionHandle handle);
void SCOREP_User_RegionEnd(SCOREP_User_RegionHandle handle);

/* Has to come between Init and the first Enter. */
void SCOREP_User_RegionSetGroup(SCOREP_User_RegionHandle handle, const char* group);

void SCOREP_User_RegionByNameBegin(const char* name, SCOREP_User_RegionType type, const char* file,
                                   uint32_t line);
void SCOREP_User_RegionByNameEnd(const char* name);

/* For zescore these are plain regions: nothing is taken back from the trace. */
void SCOREP_User_RewindRegionBegin(SCOREP_User_RegionHandle* handle, const char** last_file_name,
                                   SCOREP_SourceFileHandle* last_file, const char* name,
                                   SCOREP_User_RegionType type, const char* file, uint32_t line);
void SCOREP_User_RewindRegionEnter(SCOREP_User_RegionHandle handle);
void SCOREP_User_RewindRegionEnd(SCOREP_User_RegionHandle handle, bool discard);

/* Parameters of the innermost open region's present visit. */
void SCOREP_User_ParameterInt64(SCOREP_User_ParameterHandle* handle, const char* name,
                                int64_t value);
void SCOREP_User_ParameterUint64(SCOREP_User_ParameterHandle* handle, const char* name,
                                 uint64_t value);
void SCOREP_User_ParameterString(SCOREP_User_ParameterHandle* handle, const char* name,
                                 const char* value);

/* Metrics. A handle that has been initialised keeps its meaning. */
void SCOREP_User_InitMetric(SCOREP_SamplingSetHandle* handle, const char* name, const char* unit,
                            SCOREP_User_MetricType type, int8_t context);
void SCOREP_User_TriggerMetricInt64(SCOREP_SamplingSetHandle handle, int64_t value);
void SCOREP_User_TriggerMetricUint64(SCOREP_SamplingSetHandle handle, uint64_t value);
void SCOREP_User_TriggerMetricDouble(SCOREP_SamplingSetHandle handle, double value);

/* Recording, for all threads of the process. */
void SCOREP_User_EnableRecording(void);
void SCOREP_User_DisableRecording(void);
bool SCOREP_User_RecordingEnabled(void);

/* Topologies, which zescore ignores. */
void SCOREP_User_CartTopologyCreate(SCOREP_User_CartesianTopologyHandle* handle, const char* name,
                                    uint32_t dimensions);
void SCOREP_User_CartTopologyAddDim(SCOREP_User_CartesianTopologyHandle handle, uint32_t size,
                                    bool periodic, const char* name);
void SCOREP_User_CartTopologyInit(SCOREP_User_CartesianTopologyHandle handle);
void SCOREP_User_CartTopologySetCoords(SCOREP_User_CartesianTopologyHandle handle,
                                       uint32_t dimensions, ...);

#ifdef __cplusplus
}

/* Keeps a region open for as long as it lives. Its functions are not inline, since
 * -finstrument-functions would make regions of them, which overlap with this one. */
class SCOREP_User_RegionClass {
public:
    SCOREP_User_RegionClass(SCOREP_User_RegionHandle* handle, const char* name,
                            SCOREP_User_RegionType type, const char** last_file_name,
                            SCOREP_SourceFileHandle* last_file, const char* file, uint32_t line);
    ~SCOREP_User_RegionClass();

private:
    /* A copy would end the region a second time. */
    SCOREP_User_RegionClass(const SCOREP_User_RegionClass&);
    SCOREP_User_RegionClass& operator=(const SCOREP_User_RegionClass&);

    SCOREP_User_RegionHandle handle_;
};
#endif

#endif
