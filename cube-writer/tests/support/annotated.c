/* A program whose profile has threads, tasks, parameters and a dynamic region. */

#include <scorep/SCOREP_User.h>
#include <unistd.h>

static void work(void) {
    SCOREP_USER_REGION_BY_NAME_BEGIN("work", SCOREP_USER_REGION_TYPE_FUNCTION)
    usleep(5000);
    SCOREP_USER_REGION_BY_NAME_END("work")
}

static void solve(int size) {
    SCOREP_USER_REGION_BY_NAME_BEGIN("solve", SCOREP_USER_REGION_TYPE_FUNCTION)
    SCOREP_USER_PARAMETER_INT64("size", size)
    work();
    SCOREP_USER_REGION_BY_NAME_END("solve")
}

static void step(void) {
    SCOREP_USER_REGION_DEFINE(region)
    SCOREP_USER_REGION_BEGIN(region, "step", SCOREP_USER_REGION_TYPE_DYNAMIC)
    work();
    SCOREP_USER_REGION_END(region)
}

int main(void) {
    for (int size = 1; size <= 2; size++) {
        solve(size);
        step();
    }
#pragma omp parallel num_threads(2)
    work();
#pragma omp parallel num_threads(1)
    {
#pragma omp task
        work();
#pragma omp taskwait
    }
    return 0;
}
