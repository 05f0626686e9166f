// Launches kernels whose resources are known, and prints what Intel's compiler says of each:
// its name, its sub-group size, and its bytes of spills and of private memory.
#include <sycl/sycl.hpp>
#include <sycl/ext/intel/experimental/grf_size_properties.hpp>

#include <cstdio>

namespace properties = sycl::ext::oneapi::experimental;

// Each work item keeps `COUNT` values in registers, if it has so many.
template <int COUNT, int WIDTH, int REGISTERS> struct Mix {
  float *data;
  // A kernel that has this among its arguments lasts 200 ms on the card.
  uint64_t mark = 0x5350494e00000000ull | 200'000;
  void operator()(sycl::nd_item<1> item) const {
    float values[COUNT];
    float *own = data + item.get_global_id(0);
#pragma unroll
    for (int i = 0; i < COUNT; i++) values[i] = own[64 * i];
    for (int round = 0; round < data[mark % 2]; round++)
#pragma unroll
      for (int i = 0; i < COUNT; i++) values[i] *= values[(i + 1) % COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) own[64 * i] = values[i];
  }
  auto get(properties::properties_tag) const {
    return properties::properties{properties::sub_group_size<WIDTH>, sycl::ext::intel::experimental::grf_size<REGISTERS>};
  }
};

// An array that is indexed by data has to be in private memory.
struct Lookup {
  float *data;
  sycl::local_accessor<float> shared;
  void operator()(sycl::nd_item<1> item) const {
    float table[1024];
    for (int i = 0; i < 1024; i++) table[i] = data[i];
    shared[item.get_local_id(0)] = table[size_t(data[item.get_global_id(0)]) % 1024];
    sycl::group_barrier(item.get_group());
    data[item.get_global_id(0)] = shared[0];
  }
};

template <class Kernel> void describe(const char *name, sycl::queue &queue) {
  const auto id = sycl::get_kernel_id<Kernel>();
  const auto device = queue.get_device();
  const sycl::kernel kernel = sycl::get_kernel_bundle<sycl::bundle_state::executable>(queue.get_context(), {device}, {id}).get_kernel(id);
  printf("%s %u %zu %zu\n", name, kernel.get_info<sycl::info::kernel_device_specific::max_sub_group_size>(device),
         kernel.get_info<sycl::ext::intel::info::kernel_device_specific::spill_memory_size>(device),
         kernel.get_info<sycl::info::kernel_device_specific::private_mem_size>(device));
}

int main() {
  sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order{});
  float *data = sycl::malloc_device<float>(1 << 16, queue);
  const sycl::nd_range<1> range(64, 32);
  queue.parallel_for(range, Mix<4, 16, 256>{data});
  queue.parallel_for(range, Mix<96, 32, 128>{data});
  queue.submit([&](sycl::handler &group) { group.parallel_for(range, Lookup{data, {512, group}}); });
  queue.wait();
  describe<Mix<4, 16, 256>>("Mix<4>", queue);
  describe<Mix<96, 32, 128>>("Mix<96>", queue);
  describe<Lookup>("Lookup", queue);
  sycl::free(data, queue);
}
