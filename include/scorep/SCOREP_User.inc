! The macros with which Fortran sources mark regions, parameters and
! metrics: the header of zescore for the user API of Score-P. See
! doc/user/user-regions.md.
!
! It needs the C preprocessor, and suits fixed and free form. Compile
! with -DSCOREP_USER_ENABLE and link with -lzescore. Without that
! definition the macros leave nothing behind.
!
! An expansion has to fit into the line that holds the macro. So it has
! no spare blank and no file name.
!
! Arguments: h is a handle, n a name, t a type and v a value.

#ifndef SCOREP_USER_INC
#define SCOREP_USER_INC

#define SCOREP_USER_REGION_HANDLE integer*8
#define SCOREP_USER_PARAMETER_HANDLE integer*8
#define SCOREP_USER_METRIC_HANDLE integer*8
#define SCOREP_USER_TOPOLOGY_HANDLE integer*8

#define SCOREP_USER_INVALID_REGION -1
#define SCOREP_USER_INVALID_PARAMETER -1
#define SCOREP_USER_INVALID_METRIC -1
#define SCOREP_USER_INVALID_TOPOLOGY -1

#define SCOREP_USER_REGION_TYPE_COMMON 0
#define SCOREP_USER_REGION_TYPE_FUNCTION 1
#define SCOREP_USER_REGION_TYPE_LOOP 2
#define SCOREP_USER_REGION_TYPE_DYNAMIC 4
#define SCOREP_USER_REGION_TYPE_PHASE 8

#define SCOREP_USER_METRIC_TYPE_INT64 0
#define SCOREP_USER_METRIC_TYPE_UINT64 1
#define SCOREP_USER_METRIC_TYPE_DOUBLE 2
#define SCOREP_USER_METRIC_CONTEXT_GLOBAL 0
#define SCOREP_USER_METRIC_CONTEXT_CALLPATH 1

#ifdef SCOREP_USER_ENABLE

! Regions with a handle. BEGIN is INIT and ENTER in one.
#define SCOREP_USER_REGION_DEFINE(h) integer(8),save::h=-1
#define SCOREP_USER_REGION_BEGIN(h,n,t) call scorep_f_begin(h,n,t,"",__LINE__)
#define SCOREP_USER_REGION_INIT(h,n,t) call scorep_f_init(h,n,t,"",__LINE__)
#define SCOREP_USER_REGION_ENTER(h) call scorep_f_regionenter(h)
#define SCOREP_USER_REGION_END(h) call scorep_f_regionend(h)

! Regions by name.
#define SCOREP_USER_REGION_BY_NAME_BEGIN(n,t) call scorep_f_regionbynamebegin(n,t,"",0)
#define SCOREP_USER_REGION_BY_NAME_END(n) call scorep_f_regionbynameend(n)

! The enclosing procedure as a region.
#define SCOREP_USER_FUNC_DEFINE() integer(8),save::zs_fun=-1
#define SCOREP_USER_FUNC_BEGIN(n) call scorep_f_begin(zs_fun,n,1,"",__LINE__)
#define SCOREP_USER_FUNC_END() call scorep_f_regionend(zs_fun)

! Rewind regions, which are plain ones for zescore.
#define SCOREP_USER_REWIND_DEFINE(h) integer(8),save::h=-1
#define SCOREP_USER_REWIND_POINT(h,n) call scorep_f_rewindbegin(h,n,0,"",__LINE__)
#define SCOREP_USER_REWIND_CHECK(h,v) call scorep_f_rewindregionend(h,v)

! Parameters. An integer value has to be of kind 8.
#define SCOREP_USER_PARAMETER_DEFINE(h) integer(8),save::h=-1
#define SCOREP_USER_PARAMETER_INT64(h,n,v) call scorep_f_parameterint64(h,n,v)
#define SCOREP_USER_PARAMETER_UINT64(h,n,v) call scorep_f_parameteruint64(h,n,v)
#define SCOREP_USER_PARAMETER_STRING(h,n,v) call scorep_f_parameterstring(h,n,v)

! Metrics. A value has to be of kind 8.
#define SCOREP_USER_METRIC_LOCAL(h) integer(8),save::h=-1
#define SCOREP_USER_METRIC_INIT(h,n,unit,t,context) call scorep_f_initmetric(h,n,unit,t,context)
#define SCOREP_USER_METRIC_INT64(h,v) call scorep_f_metricint64(h,v)
#define SCOREP_USER_METRIC_UINT64(h,v) call scorep_f_metricuint64(h,v)
#define SCOREP_USER_METRIC_DOUBLE(h,v) call scorep_f_metricdouble(h,v)

! Recording, for all threads. IS_ON sets a logical variable.
#define SCOREP_RECORDING_ON() call scorep_f_enablerecording()
#define SCOREP_RECORDING_OFF() call scorep_f_disablerecording()
#define SCOREP_RECORDING_IS_ON(v) call scorep_f_recordingenabled(v)

! Topologies, which zescore ignores.
#define SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(h) integer(8),save::h=-1
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(h,n,dims) call scorep_f_carttopologycreate(h,n,dims)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(h,size,periodic,n) call scorep_f_carttopologyadddim(h,size,periodic,n)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(h) call scorep_f_carttopologyinit(h)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(h,dims,coords) call scorep_f_carttopologysetcoords(h,dims,coords)

#else

#define SCOREP_USER_REGION_DEFINE(h)
#define SCOREP_USER_REGION_BEGIN(h,n,t)
#define SCOREP_USER_REGION_INIT(h,n,t)
#define SCOREP_USER_REGION_ENTER(h)
#define SCOREP_USER_REGION_END(h)
#define SCOREP_USER_REGION_BY_NAME_BEGIN(n,t)
#define SCOREP_USER_REGION_BY_NAME_END(n)
#define SCOREP_USER_FUNC_DEFINE()
#define SCOREP_USER_FUNC_BEGIN(n)
#define SCOREP_USER_FUNC_END()
#define SCOREP_USER_REWIND_DEFINE(h)
#define SCOREP_USER_REWIND_POINT(h,n)
#define SCOREP_USER_REWIND_CHECK(h,v)
#define SCOREP_USER_PARAMETER_DEFINE(h)
#define SCOREP_USER_PARAMETER_INT64(h,n,v)
#define SCOREP_USER_PARAMETER_UINT64(h,n,v)
#define SCOREP_USER_PARAMETER_STRING(h,n,v)
#define SCOREP_USER_METRIC_LOCAL(h)
#define SCOREP_USER_METRIC_INIT(h,n,unit,t,context)
#define SCOREP_USER_METRIC_INT64(h,v)
#define SCOREP_USER_METRIC_UINT64(h,v)
#define SCOREP_USER_METRIC_DOUBLE(h,v)
#define SCOREP_RECORDING_ON()
#define SCOREP_RECORDING_OFF()
#define SCOREP_RECORDING_IS_ON(v) v=.false.
#define SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(h)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(h,n,dims)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(h,size,periodic,n)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(h)
#define SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(h,dims,coords)

! Fortran has no global handles, but Score-P lets these pass here.
#define SCOREP_USER_GLOBAL_REGION_DEFINE(h)
#define SCOREP_USER_GLOBAL_REGION_EXTERNAL(h)
#define SCOREP_USER_METRIC_GLOBAL(h)
#define SCOREP_USER_METRIC_EXTERNAL(h)

#endif
#endif
