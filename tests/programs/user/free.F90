! Uses every macro in free form, and records the same as macros.c.

#include "scorep/SCOREP_User.inc"

program free
  implicit none
  integer :: i
  logical :: on
  character(len=20) :: padded
  SCOREP_USER_REGION_DEFINE(outer)
  SCOREP_USER_REGION_DEFINE(step)
  SCOREP_USER_REWIND_DEFINE(attempt)

  call describe_grid()
  SCOREP_USER_REGION_BEGIN(outer, "outer", SCOREP_USER_REGION_TYPE_LOOP)
  SCOREP_USER_REGION_INIT(step, "step", SCOREP_USER_REGION_TYPE_DYNAMIC)
  do i = 1, 2
    SCOREP_USER_REGION_ENTER(step)
    SCOREP_USER_REGION_END(step)
  end do
  padded = "named"
  SCOREP_USER_REGION_BY_NAME_BEGIN(padded, SCOREP_USER_REGION_TYPE_PHASE)
  call solve()
  SCOREP_USER_REGION_BY_NAME_END(trim(padded))

  SCOREP_USER_REWIND_POINT(attempt, "attempt")
  SCOREP_USER_REWIND_CHECK(attempt, .true.)

  SCOREP_RECORDING_OFF()
  SCOREP_RECORDING_IS_ON(on)
  print "(a)", trim(merge("on ", "off", on))
  call solve()
  SCOREP_RECORDING_ON()
  SCOREP_RECORDING_IS_ON(on)
  print "(a)", trim(merge("on ", "off", on))

  SCOREP_USER_REGION_END(outer)

contains

  subroutine solve()
    SCOREP_USER_FUNC_DEFINE()
    SCOREP_USER_PARAMETER_DEFINE(shift)
    SCOREP_USER_PARAMETER_DEFINE(extent)
    SCOREP_USER_PARAMETER_DEFINE(method)
    SCOREP_USER_METRIC_LOCAL(balance)
    SCOREP_USER_METRIC_LOCAL(cells)
    SCOREP_USER_METRIC_LOCAL(error)
    SCOREP_USER_FUNC_BEGIN("solve")

    SCOREP_USER_PARAMETER_INT64(shift, "shift", -3_8)
    SCOREP_USER_PARAMETER_UINT64(extent, "size", 5000000000_8)
    SCOREP_USER_PARAMETER_STRING(method, "method", "cg")

    SCOREP_USER_METRIC_INIT(balance, "balance", "J", SCOREP_USER_METRIC_TYPE_INT64, SCOREP_USER_METRIC_CONTEXT_GLOBAL)
    SCOREP_USER_METRIC_INIT(cells, "cells", "#", SCOREP_USER_METRIC_TYPE_UINT64, SCOREP_USER_METRIC_CONTEXT_CALLPATH)
    SCOREP_USER_METRIC_INIT(error, "error", "m", SCOREP_USER_METRIC_TYPE_DOUBLE, SCOREP_USER_METRIC_CONTEXT_CALLPATH)
    SCOREP_USER_METRIC_INT64(balance, -7_8)
    SCOREP_USER_METRIC_UINT64(cells, 9_8)
    SCOREP_USER_METRIC_DOUBLE(error, 0.25d0)

    SCOREP_USER_FUNC_END()
  end subroutine

  subroutine describe_grid()
    SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(grid)
    SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(grid, "grid", 1)
    SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(grid, 1, 0, "x")
    SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(grid)
    SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(grid, 1, [0])
  end subroutine

end program
