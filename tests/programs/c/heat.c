// Heat spreads through a plate from its hot top edge: a Jacobi stencil on two queues.
//
// Each round of steps ends with a snapshot of the plate. The copy queue takes it to the host
// while the compute queue runs the next round:
//
//     compute queue           [step][step]...[step][step][step]...[step]
//     copy queue      [upload]                     [snapshot]           [snapshot]
//
// Every snapshot is checked against the same computation on the CPU.

#include "common.h"

#include <math.h>

enum {
    WIDTH = 512,
    HEIGHT = 512,
    CELLS = WIDTH * HEIGHT,
    BYTES = CELLS * sizeof(double),
    GROUP_SIDE = 16,
    ROUNDS = 12,
    STEPS_PER_ROUND = 25,
    STEPS = ROUNDS * STEPS_PER_ROUND,
};

typedef struct {
    Gpu gpu;
    ze_kernel_handle_t kernel;
    ze_command_list_handle_t compute, copy;
    ze_event_pool_handle_t pool;
    ze_event_handle_t events[1 + STEPS + ROUNDS];
    size_t events_used;

    // On the device. Steps go back and forth between the scratch plates, but the last of a round
    // writes a plate of its own, which stays as it is while it is copied.
    double* scratch[2];
    double* results[ROUNDS];
    // On the host.
    double* snapshots[ROUNDS];
    ze_event_handle_t arrived[ROUNDS];
} Simulation;

static void create(Simulation* sim)
{
    sim->gpu = gpu_open();
    const Gpu* gpu = &sim->gpu;
    sim->compute = gpu_immediate_list(gpu, gpu->compute_ordinal);
    sim->copy = gpu_immediate_list(gpu, gpu->copy_ordinal);
    sim->pool = gpu_events(gpu, sim->events, LENGTH(sim->events));

    const uint32_t width = WIDTH, height = HEIGHT;
    sim->kernel = gpu_kernel(gpu, "heat_step");
    CHECK(zeKernelSetGroupSize(sim->kernel, GROUP_SIDE, GROUP_SIDE, 1));
    CHECK(zeKernelSetArgumentValue(sim->kernel, 2, sizeof width, &width));
    CHECK(zeKernelSetArgumentValue(sim->kernel, 3, sizeof height, &height));

    for (size_t i = 0; i < LENGTH(sim->scratch); ++i)
        sim->scratch[i] = gpu_device_memory(gpu, BYTES);
    for (int round = 0; round < ROUNDS; ++round) {
        sim->results[round] = gpu_device_memory(gpu, BYTES);
        sim->snapshots[round] = gpu_host_memory(gpu, BYTES);
    }
}

static void destroy(Simulation* sim)
{
    CHECK(zeCommandListDestroy(sim->compute));
    CHECK(zeCommandListDestroy(sim->copy));
    for (size_t i = 0; i < LENGTH(sim->events); ++i)
        CHECK(zeEventDestroy(sim->events[i]));
    CHECK(zeEventPoolDestroy(sim->pool));
    CHECK(zeKernelDestroy(sim->kernel));
    for (size_t i = 0; i < LENGTH(sim->scratch); ++i)
        CHECK(zeMemFree(sim->gpu.context, sim->scratch[i]));
    for (int round = 0; round < ROUNDS; ++round) {
        CHECK(zeMemFree(sim->gpu.context, sim->results[round]));
        CHECK(zeMemFree(sim->gpu.context, sim->snapshots[round]));
    }
    gpu_close(&sim->gpu);
}

// Copies a plate once `after`, if any, is signalled. Returns the event of the copy.
static ze_event_handle_t submit_copy(Simulation* sim, const double* from, double* to,
                                     ze_event_handle_t after)
{
    ze_event_handle_t done = sim->events[sim->events_used++];
    CHECK(zeCommandListAppendMemoryCopy(sim->copy, to, from, BYTES, done, after ? 1 : 0,
                                        after ? &after : NULL));
    return done;
}

// Computes one step once `after` is signalled. Returns the event of the step.
static ze_event_handle_t submit_step(Simulation* sim, const double* in, double* out,
                                     ze_event_handle_t after)
{
    const ze_group_count_t groups = {WIDTH / GROUP_SIDE, HEIGHT / GROUP_SIDE, 1};
    ze_event_handle_t done = sim->events[sim->events_used++];
    CHECK(zeKernelSetArgumentValue(sim->kernel, 0, sizeof in, &in));
    CHECK(zeKernelSetArgumentValue(sim->kernel, 1, sizeof out, &out));
    CHECK(zeCommandListAppendLaunchKernel(sim->compute, sim->kernel, &groups, done, 1, &after));
    return done;
}

// Submits all the work and waits for the snapshots.
static void simulate(Simulation* sim, const double* initial)
{
    double* plate = sim->scratch[0];
    ze_event_handle_t ready = submit_copy(sim, initial, plate, NULL);
    for (int round = 0; round < ROUNDS; ++round) {
        for (int step = 1; step <= STEPS_PER_ROUND; ++step) {
            double* next = step < STEPS_PER_ROUND ? sim->scratch[step % 2] : sim->results[round];
            ready = submit_step(sim, plate, next, ready);
            plate = next;
        }
        sim->arrived[round] = submit_copy(sim, plate, sim->snapshots[round], ready);
    }
    for (int round = 0; round < ROUNDS; ++round)
        CHECK(zeEventHostSynchronize(sim->arrived[round], UINT64_MAX));
}

// One step on the CPU. The border keeps its temperature.
static void step_on_cpu(double* plate)
{
    static double old[CELLS];
    memcpy(old, plate, BYTES);
    for (int y = 1; y < HEIGHT - 1; ++y)
        for (int i = y * WIDTH + 1; i < (y + 1) * WIDTH - 1; ++i)
            plate[i] = 0.25 * (old[i - WIDTH] + old[i + WIDTH] + old[i - 1] + old[i + 1]);
}

// Takes `plate` from its initial state through every round.
static void verify(const Simulation* sim, double* plate)
{
    for (int round = 0; round < ROUNDS; ++round) {
        for (int step = 0; step < STEPS_PER_ROUND; ++step)
            step_on_cpu(plate);
        const double* snapshot = sim->snapshots[round];
        for (int i = 0; i < CELLS; ++i)
            if (!(fabs(snapshot[i] - plate[i]) <= 1e-9))
                FAIL("round %d, cell (%d, %d): %.12g, but %.12g on the CPU", round, i % WIDTH,
                     i / WIDTH, snapshot[i], plate[i]);
    }
}

int main(void)
{
    Simulation sim = {0};
    create(&sim);

    // Below the hot edge the plate is unevenly warm, so that a step changes every cell.
    double* plate = gpu_host_memory(&sim.gpu, BYTES);
    for (int i = 0; i < CELLS; ++i)
        plate[i] = i < WIDTH ? 100.0 : 15.0 + i % 11;

    simulate(&sim, plate);
    verify(&sim, plate);
    printf("heat: %d steps on a %d x %d plate; all %d snapshots agree with the CPU\n", STEPS, WIDTH,
           HEIGHT, ROUNDS);

    CHECK(zeMemFree(sim.gpu.context, plate));
    destroy(&sim);
    return EXIT_SUCCESS;
}
