// CUDA programs that check their own answers, and print what they did as `key value` lines.
//
//   work streams      three streams with copies and fills, and a graph that forks
//   work threads      four threads, each on its own default stream; then a reset, and more work
//   work graphs       a large graph, many times
//   work timed        kernels of 1 ms and more, timed with events
//   work read         a kernel that reads 1 GiB
//   work backlog      finishes some kernels, and then waits for a very long one that is queued behind them
//   work dies HOW     waits for its kernels by `stream`, `event`, `device` or `copy`, and kills itself
//   work waits N      N empty launches with a wait for each, timed
//   work launches N   N empty launches, timed

#include <cuda_runtime.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call) check((call), #call)

static void check(cudaError_t result, const char *call) {
    if (result != cudaSuccess) {
        std::fprintf(stderr, "%s: %s\n", call, cudaGetErrorString(result));
        std::exit(1);
    }
}

static void expect(bool holds) {
    if (!holds) {
        std::fprintf(stderr, "wrong answer\n");
        std::exit(1);
    }
}

__device__ static unsigned long long now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

__device__ static void wait(unsigned long long microseconds) {
    for (auto start = now(); now() - start < microseconds * 1000;) {
    }
}

__global__ void empty() {}
__global__ void spin(unsigned long long microseconds) { wait(microseconds); }
__global__ void stuck() { wait(8'000'000); }
__global__ void add(int *values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

__global__ void branch(int *value) {
    wait(200);
    atomicAdd(value, 1);
}

__global__ void read_all(const uint4 *values, size_t count, unsigned long long *total) {
    unsigned long long sum = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        uint4 value = values[i];
        sum += (value.x & 1) + (value.y & 1) + (value.z & 1) + (value.w & 1);
    }
    atomicAdd(total, sum);
}

static void replay_graph(cudaStream_t stream, cudaStream_t side, int replays) {
    int *value, *result;
    CHECK(cudaMalloc(&value, sizeof(int)));
    CHECK(cudaMallocHost(&result, sizeof(int)));
    cudaEvent_t fork, join;
    CHECK(cudaEventCreate(&fork));
    CHECK(cudaEventCreate(&join));

    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(value, 0, sizeof(int), stream));
    CHECK(cudaEventRecord(fork, stream));
    CHECK(cudaStreamWaitEvent(side, fork));
    branch<<<1, 1, 0, stream>>>(value);
    branch<<<1, 1, 0, side>>>(value);
    // Whatever a tool does in the background meanwhile must not break the capture.
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
    CHECK(cudaEventRecord(join, side));
    CHECK(cudaStreamWaitEvent(stream, join));
    CHECK(cudaMemcpyAsync(result, value, sizeof(int), cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));

    cudaGraphExec_t instance;
    CHECK(cudaGraphInstantiate(&instance, graph));
    for (int i = 0; i < replays; i++) CHECK(cudaGraphLaunch(instance, stream));
    CHECK(cudaStreamSynchronize(stream));
    expect(*result == 2);
    CHECK(cudaGraphExecDestroy(instance));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaFreeHost(result));
    CHECK(cudaFree(value));
}

static void streams() {
    constexpr int STREAMS = 3, ROUNDS = 4, REPLAYS = 5, COUNT = 1024, BYTES = COUNT * sizeof(int);
    cudaStream_t stream[STREAMS];
    int *device[STREAMS];
    std::vector<int> host(COUNT, 1);
    for (int s = 0; s < STREAMS; s++) {
        CHECK(cudaStreamCreateWithFlags(&stream[s], cudaStreamNonBlocking));
        CHECK(cudaMalloc(&device[s], BYTES));
        CHECK(cudaMemcpyAsync(device[s], host.data(), BYTES, cudaMemcpyHostToDevice, stream[s]));
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int s = 0; s < STREAMS; s++) {
            // The first stream is the slowest, so work ends in another order than it was launched.
            spin<<<1, 1, 0, stream[s]>>>(300 * (STREAMS - s));
            add<<<COUNT / 256, 256, 0, stream[s]>>>(device[s], s);
        }
    }
    CHECK(cudaDeviceSynchronize());

    // Neither a refused launch nor an empty copy is work.
    empty<<<1, 4096>>>();
    expect(cudaGetLastError() != cudaSuccess);
    CHECK(cudaMemcpyAsync(device[0], device[1], 0, cudaMemcpyDeviceToDevice, stream[0]));

    cudaLaunchConfig_t config = {dim3(COUNT / 256), dim3(256), 0, stream[2], nullptr, 0};
    CHECK(cudaLaunchKernelEx(&config, add, device[2], 1));
    CHECK(cudaStreamSynchronize(stream[2]));
    CHECK(cudaMemcpy(device[0], device[2], BYTES, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy(host.data(), device[0], BYTES, cudaMemcpyDeviceToHost));
    expect(host[COUNT - 1] == 2 + 2 * ROUNDS);

    replay_graph(stream[0], stream[1], REPLAYS);
    for (int s = 0; s < STREAMS; s++) {
        CHECK(cudaFree(device[s]));
        CHECK(cudaStreamDestroy(stream[s]));
    }
    std::printf("spin %d\nadd %d\nbranch %d\n", STREAMS * ROUNDS, STREAMS * ROUNDS + 1, 2 * REPLAYS);
}

static void threads() {
    constexpr int THREADS = 4, LAUNCHES = 5000;
    std::vector<std::thread> workers;
    for (int t = 0; t < THREADS; t++) {
        workers.emplace_back([] {
            for (int i = 0; i < LAUNCHES; i++) empty<<<1, 1, 0, cudaStreamPerThread>>>();
            CHECK(cudaStreamSynchronize(cudaStreamPerThread));
        });
    }
    for (auto &worker : workers) worker.join();
    CHECK(cudaDeviceReset());
    // Nobody waits for this one.
    spin<<<1, 1>>>(1000);
    CHECK(cudaGetLastError());
    std::printf("empty %d\nspin 1\n", THREADS * LAUNCHES);
}

static void graphs() {
    constexpr int NODES = 2000, REPLAYS = 20;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < NODES; i++) spin<<<1, 1, 0, stream>>>(10);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&instance, graph));
    for (int i = 0; i < REPLAYS; i++) CHECK(cudaGraphLaunch(instance, stream));
    // The work outlives its stream.
    CHECK(cudaStreamDestroy(stream));
    CHECK(cudaDeviceSynchronize());
    std::printf("spin %d\n", NODES * REPLAYS);
}

static void timed() {
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    int *value;
    CHECK(cudaMalloc(&value, sizeof(int)));
    spin<<<1, 1>>>(1);
    for (int microseconds : {1000, 1000, 2000, 5000, 20000, 100000, 1500000}) {
        // Keeps the device busy until all three are queued, or the events would time the host.
        for (int i = 0; i < 5; i++) branch<<<1, 1>>>(value);
        CHECK(cudaEventRecord(start));
        spin<<<1, 1>>>(microseconds);
        CHECK(cudaEventRecord(end));
        CHECK(cudaEventSynchronize(end));
        float milliseconds;
        CHECK(cudaEventElapsedTime(&milliseconds, start, end));
        std::printf("seconds %.9f\n", milliseconds / 1e3);
    }
}

static void read_a_gibibyte() {
    constexpr size_t BYTES = size_t{1} << 30;
    uint4 *values;
    unsigned long long *total, result;
    CHECK(cudaMalloc(&values, BYTES));
    CHECK(cudaMalloc(&total, sizeof result));
    CHECK(cudaMemset(values, 1, BYTES));
    CHECK(cudaMemset(total, 0, sizeof result));
    CHECK(cudaDeviceSynchronize());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    read_all<<<1024, 256>>>(values, BYTES / sizeof(uint4), total);
    CHECK(cudaDeviceSynchronize());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    CHECK(cudaMemcpy(&result, total, sizeof result, cudaMemcpyDeviceToHost));
    expect(result == BYTES / 4);
    std::printf("read_all 1\n");
}

static void backlog() {
    constexpr int LAUNCHES = 50;
    cudaFuncAttributes attributes;
    // Loading a kernel at its first launch would wait for the device.
    CHECK(cudaFuncGetAttributes(&attributes, stuck));
    cudaEvent_t done;
    CHECK(cudaEventCreate(&done));
    for (int i = 0; i < LAUNCHES; i++) spin<<<1, 1>>>(10000);
    CHECK(cudaEventRecord(done));
    stuck<<<1, 1>>>();
    while (cudaEventQuery(done) == cudaErrorNotReady) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::printf("spin %d\n", LAUNCHES);
    std::fflush(stdout);
    CHECK(cudaDeviceSynchronize());
}

static void dies(const std::string &how) {
    int *value, result;
    cudaEvent_t done;
    CHECK(cudaMalloc(&value, sizeof(int)));
    CHECK(cudaEventCreate(&done));
    for (int i = 0; i < 50; i++) spin<<<1, 1>>>(10);
    CHECK(cudaEventRecord(done));
    if (how == "stream") CHECK(cudaStreamSynchronize(0));
    if (how == "event") CHECK(cudaEventSynchronize(done));
    if (how == "device") CHECK(cudaDeviceSynchronize());
    if (how == "copy") CHECK(cudaMemcpy(&result, value, sizeof result, cudaMemcpyDeviceToHost));
    std::raise(SIGKILL);
}

static void launches(int count, bool waits) {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    auto run = [&](int launches) {
        for (int i = 0; i < launches; i++) {
            empty<<<1, 1, 0, stream>>>();
            if (waits) CHECK(cudaStreamSynchronize(stream));
        }
        CHECK(cudaStreamSynchronize(stream));
    };
    run(count / 10);
    auto start = std::chrono::steady_clock::now();
    run(count);
    std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    std::printf("nanoseconds %.1f\n", taken.count() / count);
}

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "streams") streams();
    else if (mode == "threads") threads();
    else if (mode == "graphs") graphs();
    else if (mode == "timed") timed();
    else if (mode == "read") read_a_gibibyte();
    else if (mode == "backlog") backlog();
    else if (mode == "dies" && argc > 2) dies(argv[2]);
    else if (mode == "waits" && argc > 2) launches(std::atoi(argv[2]), true);
    else if (mode == "launches" && argc > 2) launches(std::atoi(argv[2]), false);
    else return 2;
}
