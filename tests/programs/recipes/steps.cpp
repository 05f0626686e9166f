// The SYCL recipe's program: five steps of one kernel each. With Score-P's user macros switched on,
// only steps 2 and 3 are recorded.

#include <scorep/SCOREP_User.h>
#include <sycl/sycl.hpp>

class Increment;

void advance(sycl::queue& queue, int* counter)
{
    queue.single_task<Increment>([=] { *counter += 1; }).wait();
}

int main()
{
    sycl::queue queue;
    int* counter = sycl::malloc_shared<int>(1, queue);
    *counter = 0;
    SCOREP_RECORDING_OFF()
    for (int step = 0; step < 5; ++step) {
        if (step == 2) { SCOREP_RECORDING_ON() }
        if (step == 4) { SCOREP_RECORDING_OFF() }
        advance(queue, counter);
    }
    const bool right = *counter == 5;
    sycl::free(counter, queue);
    return right ? 0 : 1;
}
