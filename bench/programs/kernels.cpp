// A SYCL program of 50 µs kernels on an in-order queue, which waits after every 100.
//
// The kernel is one of the soft device's own, which takes its time by the clock as if it ran on a
// GPU. Compiled SPIR-V would add a compiler's run and the OpenCL runtime's threads to the noise.
//
// Usage: kernels COUNT

#include <level_zero/ze_api.h>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <sycl/sycl.hpp>

#include <stdexcept>
#include <string>

constexpr auto level_zero = sycl::backend::ext_oneapi_level_zero;
constexpr uint64_t kernel_nanoseconds = 50'000;
constexpr long batch = 100;

static sycl::kernel built_in_kernel(const sycl::queue& queue)
{
    const sycl::context context = queue.get_context();
    const std::string built_in = "zescore built-in kernels";
    ze_module_desc_t module_desc{};
    module_desc.stype = ZE_STRUCTURE_TYPE_MODULE_DESC;
    module_desc.format = ZE_MODULE_FORMAT_NATIVE;
    module_desc.inputSize = built_in.size();
    module_desc.pInputModule = reinterpret_cast<const uint8_t*>(built_in.data());
    const ze_kernel_desc_t kernel_desc{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "busy"};

    ze_module_handle_t module;
    ze_kernel_handle_t kernel;
    if (zeModuleCreate(sycl::get_native<level_zero>(context),
                       sycl::get_native<level_zero>(queue.get_device()), &module_desc, &module,
                       nullptr) != ZE_RESULT_SUCCESS ||
        zeKernelCreate(module, &kernel_desc, &kernel) != ZE_RESULT_SUCCESS)
        throw std::runtime_error("this needs the soft device");
    const auto bundle =
        sycl::make_kernel_bundle<level_zero, sycl::bundle_state::executable>({module}, context);
    return sycl::make_kernel<level_zero>({bundle, kernel}, context);
}

int main(int argc, char** argv)
{
    if (argc != 2)
        throw std::invalid_argument("usage: kernels COUNT");
    sycl::queue queue{sycl::gpu_selector_v, sycl::property::queue::in_order{}};
    const sycl::kernel kernel = built_in_kernel(queue);
    for (long left = std::stol(argv[1]); left > 0;) {
        queue.submit([&](sycl::handler& handler) {
            handler.set_arg(0, kernel_nanoseconds);
            handler.single_task(kernel);
        });
        if (--left % batch == 0)
            queue.wait();
    }
}
