// Prints what CUDA says of its two kernels, makes a call that fails, and keeps the device busy for so
// many seconds. It also prints the joules of that time, by the card's own counter.

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void lookup(float* data)
{
    __shared__ float shared[256];
    float table[512];
    for (int i = 0; i < 512; i++)
        table[i] = data[i] + i;
    shared[threadIdx.x] = table[unsigned(data[threadIdx.x]) % 512];
    __syncthreads();
    data[threadIdx.x] = shared[255 - threadIdx.x];
}

__global__ void burn(float* data)
{
    float value = data[threadIdx.x];
    for (int i = 0; i < 1 << 20; i++)
        value = value * 0.999f + 1;
    data[threadIdx.x] = value;
}

static void describe(const char* name, void (*kernel)(float*))
{
    cudaFuncAttributes it;
    cudaFuncGetAttributes(&it, kernel);
    printf("%s_registers %d\n%s_private_bytes %zu\n%s_local_bytes %zu\n", name, it.numRegs, name, it.localSizeBytes, name,
           it.sharedSizeBytes);
}

static double joules()
{
    static void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    char bus[32];
    void* device;
    unsigned long long millijoules = 0;
    cudaDeviceGetPCIBusId(bus, sizeof bus, 0);
    ((int (*)())dlsym(library, "nvmlInit_v2"))();
    ((int (*)(const char*, void**))dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2"))(bus, &device);
    ((int (*)(void*, unsigned long long*))dlsym(library, "nvmlDeviceGetTotalEnergyConsumption"))(device, &millijoules);
    return millijoules / 1e3;
}

int main(int, char** argv)
{
    float *data, *never;
    cudaMalloc(&data, 1 << 20);
    const double before = joules();
    cudaMalloc(&never, size_t(1) << 50);
    lookup<<<3, 256>>>(data);
    describe("lookup", lookup);
    describe("burn", burn);
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(atoi(argv[1]));
    do {
        burn<<<2048, 256>>>(data);
        cudaDeviceSynchronize();
    } while (std::chrono::steady_clock::now() < end);
    printf("joules %.3f\n", joules() - before);
}
