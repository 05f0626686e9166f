// An MPI program: rank R launches the kernel NAME_R, R + 1 times, and then all meet in barriers.
//
// Usage: ranks NAME [ENDING]
//
// With the NAME `manager`, the ranks also spawn two with the NAME `worker`.
//
// With an ending, all fall asleep instead, and after a while rank 1 does this:
//
//     abort              calls MPI_Abort with 7
//     raise SIGNAL       sends itself that signal
//     launcher SIGNAL    sends it to the process $LAUNCHER
//     nothing
//
// Each rank leaves a file `marks.R`, with its clock just before and just after each entry into
// `barrier`.

#include "../c/common.h"

#include <mpi.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define UNSEEN __attribute__((no_instrument_function))

enum { BARRIERS = 20 };

static int rank, size;

UNSEEN static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void launch(const char* prefix)
{
    char name[64];
    snprintf(name, sizeof name, "%s_%d", prefix, rank);
    const Gpu gpu = gpu_open();
    const ze_command_list_handle_t list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    const ze_kernel_handle_t kernel = gpu_kernel(&gpu, name);
    const ze_group_count_t groups = {1, 1, 1};
    for (int i = 0; i <= rank; ++i)
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    CHECK(zeCommandListAppendBarrier(list, done, 0, NULL));
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
}

static long long barrier(void)
{
    const long long entered = now();
    MPI_Barrier(MPI_COMM_WORLD);
    return entered;
}

static void meet(void)
{
    char name[32];
    snprintf(name, sizeof name, "marks.%d", rank);
    FILE* marks = fopen(name, "w");
    for (int i = 0; i < BARRIERS; ++i) {
        // Each rank has its turn at being the last.
        if (i % size == rank)
            usleep(200);
        const long long before = now();
        fprintf(marks, "%lld %lld\n", before, barrier());
    }
    fclose(marks);
}

// What a tool's messages or attributes would get in the way of.
static void check_that_mpi_is_ours(void)
{
    MPI_Comm copy;
    if (rank == 0) {
        MPI_Comm_dup(MPI_COMM_SELF, &copy);
        MPI_Comm_free(&copy);
    }
    int sum, stray;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &stray, MPI_STATUS_IGNORE);
    if (stray || sum != size * (size - 1) / 2)
        FAIL("somebody else uses MPI_COMM_WORLD");
}

static void end_badly(char** ending)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    MPI_Barrier(MPI_COMM_WORLD);
    // What is older than a second has to survive.
    usleep(1200000);
    if (rank == 1 && !strcmp(ending[0], "abort"))
        MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == 1 && !strcmp(ending[0], "raise"))
        for (;;)
            raise(atoi(ending[1]));
    if (rank == 1 && !strcmp(ending[0], "launcher"))
        kill(atoi(getenv("LAUNCHER")), atoi(ending[1]));
    sleep(180);
    FAIL("nobody has ended this rank");
}

static void spawn_workers(char** argv)
{
    MPI_Comm others;
    MPI_Comm_get_parent(&others);
    if (!strcmp(argv[1], "manager"))
        MPI_Comm_spawn(argv[0], (char*[]){"worker", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &others, MPI_ERRCODES_IGNORE);
    if (others != MPI_COMM_NULL)
        MPI_Comm_disconnect(&others);
}

int main(int argc, char** argv)
{
    int provided = -1;
    if (MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided) || provided < 0)
        FAIL("cannot start MPI");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    check_that_mpi_is_ours();
    launch(argv[1]);
    spawn_workers(argv);
    if (argc > 2)
        end_badly(argv + 2);
    meet();
    return MPI_Finalize();
}
