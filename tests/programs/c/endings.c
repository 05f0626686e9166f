// Runs 1000 kernels, half on an immediate list and half through a queue, and then ends in one of
// several ways.
//
// Usage: endings return | destructor | atexit | late-work | in-flight | fork | _exit | exec
//              | signal NUMBER

#include "common.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KERNELS = 1000, RUNS = 5 };

static Gpu gpu;
static ze_command_list_handle_t immediate, regular;
static ze_command_queue_handle_t queue;
static ze_event_handle_t done;
static bool tidies_up_in_destructor;

static void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, int times)
{
    const ze_group_count_t groups = {1, 1, 1};
    for (int i = 0; i < times; ++i)
        CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
}

static void wait_for_immediate(void)
{
    CHECK(zeCommandListAppendBarrier(immediate, done, 0, NULL));
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
    CHECK(zeEventHostReset(done));
}

static void work(void)
{
    gpu = gpu_open();
    gpu_events(&gpu, &done, 1);
    uint32_t* count = gpu_host_memory(&gpu, sizeof *count);
    *count = 0;
    const ze_kernel_handle_t kernel = gpu_kernel(&gpu, "add_one");
    CHECK(zeKernelSetArgumentValue(kernel, 0, sizeof count, &count));

    immediate = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    launch(immediate, kernel, KERNELS / 2);
    wait_for_immediate();

    const ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    const ze_command_list_desc_t list_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
    CHECK(zeCommandQueueCreate(gpu.context, gpu.device, &queue_desc, &queue));
    CHECK(zeCommandListCreate(gpu.context, gpu.device, &list_desc, &regular));
    launch(regular, kernel, KERNELS / 2 / RUNS);
    CHECK(zeCommandListClose(regular));
    for (int run = 0; run < RUNS; ++run) {
        CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &regular, NULL));
        CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
    }

    if (*count != KERNELS)
        FAIL("%u of %d kernels have run", *count, KERNELS);
}

static void tidy_up(void)
{
    CHECK(zeCommandListDestroy(immediate));
    CHECK(zeCommandListDestroy(regular));
    CHECK(zeCommandQueueDestroy(queue));
    CHECK(zeEventDestroy(done));
    gpu_close(&gpu);
}

__attribute__((destructor)) static void destructor(void)
{
    if (tidies_up_in_destructor)
        tidy_up();
}

static void leave_work_in_flight(void)
{
    const uint64_t an_hour = 3600 * UINT64_C(1000000000);
    const ze_kernel_handle_t kernel = gpu_kernel(&gpu, "endless");
    CHECK(zeKernelSetArgumentValue(kernel, 0, sizeof an_hour, &an_hour));
    launch(immediate, kernel, 3);
}

// The first kernel outlasts the time that zescore itself waits at exit.
static void start_late_work(void)
{
    const uint64_t nanoseconds = 300000000;
    const ze_kernel_handle_t kernel = gpu_kernel(&gpu, "straddling");
    CHECK(zeKernelSetArgumentValue(kernel, 0, sizeof nanoseconds, &nanoseconds));
    launch(immediate, kernel, 1);
}

static void finish_late_work(void)
{
    launch(immediate, gpu_kernel(&gpu, "late"), 1);
    wait_for_immediate();
}

static void run_in_child(void (*body)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        body();
        exit(EXIT_SUCCESS);
    }
    int status;
    if (waitpid(child, &status, 0) != child || status != 0)
        FAIL("the child has failed");
}

static void nothing(void) {}

// One child just exits, and one uses the device afresh, while the parent has a kernel in flight.
static void fork_children(void)
{
    launch(immediate, gpu_kernel(&gpu, "parent"), 1);
    run_in_child(nothing);
    run_in_child(work);
    wait_for_immediate();
}

// With more arguments than fit into registers.
static void become_a_shell(void)
{
    execlp("sh", "sh", "-c", "test $0$1$2$3$4 = abcde", "a", "b", "c", "d", "e", NULL);
    FAIL("there is no shell");
}

// What has finished a second before a process dies must be in its results.
static void die(int signal)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sleep(1);
    raise(signal);
}

int main(int argc, char** argv)
{
    const char* ending = argc > 1 ? argv[1] : "";
    // Before the loader starts, as for an object that is made before main.
    if (!strcmp(ending, "atexit"))
        atexit(tidy_up);
    work();

    if (!strcmp(ending, "return"))
        tidy_up();
    else if (!strcmp(ending, "destructor"))
        tidies_up_in_destructor = true;
    else if (!strcmp(ending, "late-work"))
        atexit(finish_late_work), start_late_work();
    else if (!strcmp(ending, "in-flight"))
        leave_work_in_flight();
    else if (!strcmp(ending, "_exit"))
        _exit(EXIT_SUCCESS);
    else if (!strcmp(ending, "exec"))
        become_a_shell();
    else if (!strcmp(ending, "fork"))
        fork_children();
    else if (!strcmp(ending, "signal") && argc == 3)
        die(atoi(argv[2]));
    else if (strcmp(ending, "atexit"))
        FAIL("unknown ending '%s'", ending);
    return EXIT_SUCCESS;
}
