// A library that brings the SYCL runtime with it, and makes one copy: when its `main` is called or,
// if the variable EARLY is set, in its constructor. It has no kernel, so that it compiles quickly.

#include <sycl/queue.hpp>
#include <sycl/usm.hpp>

#include <cstdlib>

static int copy()
{
    sycl::queue queue;
    const int value = 7;
    int* shared = sycl::malloc_shared<int>(1, queue);
    queue.memcpy(shared, &value, sizeof value).wait();
    const bool has_arrived = *shared == value;
    sycl::free(shared, queue);
    return has_arrived ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const int early_status = std::getenv("EARLY") ? copy() : EXIT_SUCCESS;

int main()
{
    return early_status == EXIT_SUCCESS ? copy() : early_status;
}
