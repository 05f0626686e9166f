// Uses every macro, and is valid as C and as C++. free.F90 and fixed.F record the same.

#include <scorep/SCOREP_User.h>

#include <stdio.h>

SCOREP_USER_GLOBAL_REGION_EXTERNAL(outer)
SCOREP_USER_GLOBAL_REGION_DEFINE(outer)
SCOREP_USER_METRIC_EXTERNAL(balance)
SCOREP_USER_METRIC_GLOBAL(balance)

static void solve(void)
{
    SCOREP_USER_FUNC_DEFINE()
    SCOREP_USER_METRIC_LOCAL(cells)
    SCOREP_USER_METRIC_LOCAL(error)
    SCOREP_USER_FUNC_BEGIN()

    SCOREP_USER_PARAMETER_INT64("shift", -3)
    SCOREP_USER_PARAMETER_UINT64("size", 5000000000u)
    SCOREP_USER_PARAMETER_STRING("method", "cg")

    SCOREP_USER_METRIC_INIT(balance, "balance", "J", SCOREP_USER_METRIC_TYPE_INT64,
                            SCOREP_USER_METRIC_CONTEXT_GLOBAL)
    SCOREP_USER_METRIC_INIT(cells, "cells", "#", SCOREP_USER_METRIC_TYPE_UINT64,
                            SCOREP_USER_METRIC_CONTEXT_CALLPATH)
    SCOREP_USER_METRIC_INIT(error, "error", "m", SCOREP_USER_METRIC_TYPE_DOUBLE,
                            SCOREP_USER_METRIC_CONTEXT_CALLPATH)
    SCOREP_USER_METRIC_INT64(balance, -7)
    SCOREP_USER_METRIC_UINT64(cells, 9)
    SCOREP_USER_METRIC_DOUBLE(error, 0.25)

    SCOREP_USER_FUNC_END()
}

static void describe_grid(void)
{
    SCOREP_USER_CARTESIAN_TOPOLOGY_DEFINE(grid)
    SCOREP_USER_CARTESIAN_TOPOLOGY_CREATE(grid, "grid", 2)
    SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(grid, 1, 0, "x")
    SCOREP_USER_CARTESIAN_TOPOLOGY_ADD_DIM(grid, 1, 0, "y")
    SCOREP_USER_CARTESIAN_TOPOLOGY_INIT(grid)
    SCOREP_USER_CARTESIAN_TOPOLOGY_SET_COORDS(grid, 2, 0, 0)
}

int main(void)
{
    SCOREP_USER_REGION_DEFINE(step)
    SCOREP_USER_REWIND_DEFINE(attempt)

    describe_grid();
    SCOREP_USER_REGION_BEGIN(outer, "outer", SCOREP_USER_REGION_TYPE_LOOP)
    SCOREP_USER_REGION_INIT(step, "step", SCOREP_USER_REGION_TYPE_DYNAMIC)
    for (int i = 0; i < 2; ++i) {
        SCOREP_USER_REGION_ENTER(step)
        SCOREP_USER_REGION_END(step)
    }
    SCOREP_USER_REGION_BY_NAME_BEGIN("named", SCOREP_USER_REGION_TYPE_PHASE)
    solve();
    SCOREP_USER_REGION_BY_NAME_END("named")

    SCOREP_USER_REWIND_POINT(attempt, "attempt")
    SCOREP_USER_REWIND_CHECK(attempt, 1)

    SCOREP_RECORDING_OFF()
    puts(SCOREP_RECORDING_IS_ON() ? "on" : "off");
    solve();
    SCOREP_RECORDING_ON()
    puts(SCOREP_RECORDING_IS_ON() ? "on" : "off");

    SCOREP_USER_REGION_END(outer)
    return 0;
}
