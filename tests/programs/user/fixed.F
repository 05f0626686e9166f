C     Records the same as macros.c, in fixed form: each expansion has to
C     end by column 72. Each unit includes the header anew.

      program fixed
      implicit none
#include "scorep/SCOREP_User.inc"
      integer i
      SCOREP_USER_REGION_DEFINE(outer)
      SCOREP_USER_REGION_DEFINE(step)
      SCOREP_USER_REWIND_DEFINE(attempt)

      SCOREP_USER_REGION_BEGIN(outer, "outer", SCOREP_USER_REGION_TYPE_LOOP)
      SCOREP_USER_REGION_INIT(step, "step", SCOREP_USER_REGION_TYPE_DYNAMIC)
      do i = 1, 2
         SCOREP_USER_REGION_ENTER(step)
         SCOREP_USER_REGION_END(step)
      end do
      SCOREP_USER_REGION_BY_NAME_BEGIN("named", SCOREP_USER_REGION_TYPE_PHASE)
      call solve
      SCOREP_USER_REGION_BY_NAME_END("named")

      SCOREP_USER_REWIND_POINT(attempt, "attempt")
      SCOREP_USER_REWIND_CHECK(attempt, .true.)

      SCOREP_RECORDING_OFF()
      call tell
      call solve
      SCOREP_RECORDING_ON()
      call tell

      SCOREP_USER_REGION_END(outer)
      end

      subroutine tell
      implicit none
#include "scorep/SCOREP_User.inc"
      logical on
      SCOREP_RECORDING_IS_ON(on)
      if (on) print "(a)", "on"
      if (.not. on) print "(a)", "off"
      end

      subroutine solve
      implicit none
#include "scorep/SCOREP_User.inc"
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

      SCOREP_USER_METRIC_INIT(balance, "balance", "J", SCOREP_USER_METRIC_TYPE_INT64, 0)
      SCOREP_USER_METRIC_INIT(cells, "cells", "#", SCOREP_USER_METRIC_TYPE_UINT64, 1)
      SCOREP_USER_METRIC_INIT(error, "error", "m", SCOREP_USER_METRIC_TYPE_DOUBLE, 1)
      SCOREP_USER_METRIC_INT64(balance, -7_8)
      SCOREP_USER_METRIC_UINT64(cells, 9_8)
      SCOREP_USER_METRIC_DOUBLE(error, 0.25d0)

      SCOREP_USER_FUNC_END()
      end
