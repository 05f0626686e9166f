// Small programs, one of which the argument names: threads, forks, pauses and misuse.

#define _POSIX_C_SOURCE 200809L

#include <scorep/SCOREP_User.h>

#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BEGIN(name) SCOREP_USER_REGION_BY_NAME_BEGIN(name, SCOREP_USER_REGION_TYPE_COMMON)
#define END(name) SCOREP_USER_REGION_BY_NAME_END(name)
#define VISIT(name) BEGIN(name) END(name)

// Has a handle of each kind, which all its callers share.
static void work(void)
{
    SCOREP_USER_METRIC_LOCAL(items)
    SCOREP_USER_FUNC_BEGIN()
    SCOREP_USER_METRIC_INIT(items, "items", "#", SCOREP_USER_METRIC_TYPE_UINT64, 0)
    SCOREP_USER_PARAMETER_STRING("mode", "fast")
    SCOREP_USER_METRIC_UINT64(items, 1)
    VISIT("inside")
    SCOREP_USER_FUNC_END()
}

static void* worker(void* start)
{
    pthread_barrier_wait(start);
    for (int i = 0; i < 100; ++i)
        work();
    return NULL;
}

static void threads(void)
{
    enum { THREADS = 4 };
    pthread_t ids[THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; ++i)
        pthread_create(&ids[i], NULL, worker, &start);
    for (int i = 0; i < THREADS; ++i)
        pthread_join(ids[i], NULL);
}

static void forks(void)
{
    BEGIN("parent")
    SCOREP_USER_PARAMETER_STRING("takes", "the first ids")
    work();
    if (fork() == 0) {
        work();
        END("parent")
        exit(0);
    }
    wait(NULL);
    if (fork() == 0) {
        END("parent")
        _exit(0);
    }
    wait(NULL);
    END("parent")
}

static void pauses(void)
{
    BEGIN("ends while off")
    SCOREP_RECORDING_OFF()
    SCOREP_RECORDING_OFF()
    END("ends while off")
    BEGIN("begins while off")
    SCOREP_RECORDING_ON()
    SCOREP_RECORDING_ON()
    VISIT("after")
    END("begins while off")
}

static void* switch_on(void* unused)
{
    SCOREP_RECORDING_ON()
    return unused;
}

static void pause_of_two_threads(void)
{
    pthread_t other;
    SCOREP_RECORDING_OFF()
    pthread_create(&other, NULL, switch_on, NULL);
    pthread_join(other, NULL);
    VISIT("after")
}

static void group(void)
{
    SCOREP_USER_REGION_DEFINE(member)
    SCOREP_USER_REGION_INIT(member, "member", SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_User_RegionSetGroup(member, "solvers");
    SCOREP_USER_REGION_ENTER(member)
    SCOREP_USER_REGION_END(member)
}

static void end_without_begin(void)
{
    VISIT("a")
    END("a")
    END("never begun")
}

static void wrong_nesting(void)
{
    BEGIN("a")
    BEGIN("b")
    END("a")
    END("b")
}

static void null_names(void)
{
    SCOREP_USER_REGION_DEFINE(region)
    SCOREP_USER_METRIC_LOCAL(metric)
    VISIT(NULL)
    SCOREP_USER_REGION_BEGIN(region, NULL, SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_USER_REGION_END(region)
    SCOREP_USER_PARAMETER_INT64(NULL, 1)
    SCOREP_USER_PARAMETER_STRING("text", NULL)
    SCOREP_USER_METRIC_INIT(metric, NULL, NULL, SCOREP_USER_METRIC_TYPE_INT64, 0)
    SCOREP_USER_METRIC_INT64(metric, 1)
}

static void unset_region(void)
{
    SCOREP_USER_REGION_DEFINE(region)
    SCOREP_USER_REGION_ENTER(region)
    SCOREP_USER_REGION_END(region)
    SCOREP_USER_REGION_ENTER((SCOREP_User_RegionHandle)1)
}

static void unset_metric(void)
{
    SCOREP_USER_METRIC_LOCAL(metric)
    SCOREP_USER_METRIC_INT64(metric, 1)
    SCOREP_USER_METRIC_DOUBLE(1, 1.0)
}

static void unknown_type(void)
{
    SCOREP_USER_METRIC_LOCAL(metric)
    SCOREP_USER_METRIC_INIT(metric, "m", "#", 7, 0)
    SCOREP_USER_METRIC_INT64(metric, 1)
}

static void wrong_type(void)
{
    SCOREP_USER_METRIC_LOCAL(metric)
    SCOREP_USER_METRIC_INIT(metric, "m", "#", SCOREP_USER_METRIC_TYPE_UINT64, 0)
    BEGIN("a")
    SCOREP_USER_METRIC_DOUBLE(metric, 2.5)
    SCOREP_USER_METRIC_INT64(metric, -1)
    END("a")
}

static void late_group(void)
{
    SCOREP_USER_REGION_DEFINE(region)
    SCOREP_USER_REGION_BEGIN(region, "a", SCOREP_USER_REGION_TYPE_COMMON)
    SCOREP_User_RegionSetGroup(region, "solvers");
    SCOREP_USER_REGION_END(region)
}

#define CASE(function) {#function, function}

static const struct {
    const char* name;
    void (*run)(void);
} cases[] = {
    CASE(threads),      CASE(forks),             CASE(pauses),        CASE(pause_of_two_threads),
    CASE(group),        CASE(end_without_begin), CASE(wrong_nesting), CASE(null_names),
    CASE(unset_region), CASE(unset_metric),      CASE(unknown_type),  CASE(wrong_type),
    CASE(late_group),
};

int main(int argc, char** argv)
{
    errno = EDOM;
    BEGIN("main")
    assert(errno == EDOM);
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; ++i) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            VISIT("last")
            END("main")
            return 0;
        }
    }
    return 2;
}
