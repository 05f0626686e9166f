// A program to be built with Score-P: each thread of each rank launches kernels as fast as it can,
// and each kernel is named after the function that launches it.
//
//     main ─ solve ─ parallel ─┬─ predict, correct      on every thread, STEPS times
//                              └─ task ─ deferred       once for each thread
//     stranger                                          on a thread that Score-P does not know
//
// With any argument it never touches Level Zero.

#include "../c/common.h"

#include <pthread.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

// Score-P's plug-in for GCC has an attribute of its own, which the compiler alone does not know.
#pragma GCC diagnostic ignored "-Wattributes"
#define UNSEEN __attribute__((no_instrument_function, scorep_no_instrument))

enum { STEPS = 100, THREADS = 2 };

static Gpu gpu;
static ze_command_list_handle_t shared_list;
static ze_kernel_handle_t stranger_kernel, deferred_kernel;

UNSEEN static void launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel)
{
    const ze_group_count_t groups = {1, 1, 1};
    CHECK(zeCommandListAppendLaunchKernel(list, kernel, &groups, NULL, 0, NULL));
}

static void finish(ze_command_list_handle_t list)
{
    ze_event_handle_t done;
    gpu_events(&gpu, &done, 1);
    CHECK(zeCommandListAppendBarrier(list, done, 0, NULL));
    CHECK(zeEventHostSynchronize(done, UINT64_MAX));
}

void predict(ze_command_list_handle_t list, ze_kernel_handle_t kernel) { launch(list, kernel); }

void correct(ze_command_list_handle_t list, ze_kernel_handle_t kernel) { launch(list, kernel); }

void deferred(void) { launch(shared_list, deferred_kernel); }

UNSEEN static void* stranger(void* unused)
{
    launch(shared_list, stranger_kernel);
    return unused;
}

void solve(void)
{
#pragma omp parallel num_threads(THREADS)
    {
        const ze_command_list_handle_t list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
        const ze_kernel_handle_t first = gpu_kernel(&gpu, "by_predict");
        const ze_kernel_handle_t second = gpu_kernel(&gpu, "by_correct");
        for (int step = 0; step < STEPS; ++step) {
            predict(list, first);
            correct(list, second);
        }
        finish(list);
#pragma omp task
        {
#pragma omp critical
            deferred();
        }
    }
}

void use_gpu(void)
{
    gpu = gpu_open();
    shared_list = gpu_immediate_list(&gpu, gpu.compute_ordinal);
    stranger_kernel = gpu_kernel(&gpu, "by_stranger");
    deferred_kernel = gpu_kernel(&gpu, "by_deferred");
    solve();

    pthread_t thread;
    if (pthread_create(&thread, NULL, stranger, NULL) || pthread_join(thread, NULL))
        FAIL("cannot run a thread");
    finish(shared_list);
}

int main(int argc, char** argv)
{
    (void)argv;
#ifdef WITH_MPI
    int provided, sum, one = 1;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
#endif
    if (argc == 1)
        use_gpu();
#ifdef WITH_MPI
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
#endif
    return 0;
}
