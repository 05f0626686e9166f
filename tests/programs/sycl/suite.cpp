// Small SYCL programs that check their own answers, in one file because each compile is slow.
//
// Usage: sycl-suite CASE [in-order] [profiling]
// Prints "ok", or says what is wrong and exits with a failure.

#include <sycl/sycl.hpp>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

// The kernels' names.
class UsmAdd;
class BufferSquare;
class BufferOffset;
class ReductionSum;
class LocalSum;
class BeforeHostTask;
class AfterHostTask;
class GraphIncrement;
class GraphDouble;
class GraphAccumulate;
class GraphBeforeHostTask;
class GraphAfterHostTask;
class Profiled;
class Small;
class Unchecked;

namespace {

namespace graphs = sycl::ext::oneapi::experimental;
using sycl::usm::alloc;

constexpr std::size_t count = 4096;
constexpr std::size_t bytes = count * sizeof(int);
constexpr int replays = 5;

struct Free {
    sycl::context context;
    void operator()(int* memory) const { sycl::free(memory, context); }
};

// Owns `count` integers of unified shared memory. Kernels capture its `get()`.
using Array = std::unique_ptr<int[], Free>;

Array allocate(sycl::queue& queue, alloc kind)
{
    Array array{sycl::malloc<int>(count, queue, kind), Free{queue.get_context()}};
    if (!array) {
        throw std::bad_alloc{};
    }
    return array;
}

// An array that holds 0, 1, 2 and so on.
Array indices(sycl::queue& queue, alloc kind)
{
    Array array = allocate(queue, kind);
    std::iota(array.get(), array.get() + count, 0);
    return array;
}

void expect(bool holds, const std::string& what)
{
    if (!holds) {
        throw std::runtime_error{"expected " + what};
    }
}

template <typename Expected>
void expect_each(const int* values, std::size_t length, Expected expected)
{
    for (int i = 0; i < static_cast<int>(length); ++i) {
        expect(values[i] == expected(i), std::to_string(expected(i)) + " at " + std::to_string(i) +
                                             ", found " + std::to_string(values[i]));
    }
}

void usm(sycl::queue& queue)
{
    const Array host = indices(queue, alloc::host);
    const Array shared = allocate(queue, alloc::shared);
    const Array device = allocate(queue, alloc::device);
    const Array sum = allocate(queue, alloc::device);

    const sycl::event copied = queue.memcpy(device.get(), host.get(), bytes);
    const sycl::event filled = queue.fill(shared.get(), 7, count);
    const sycl::event cleared = queue.memset(sum.get(), 0, bytes);
    const sycl::event added = queue.parallel_for<UsmAdd>(
        sycl::range{count}, {copied, filled, cleared},
        [a = device.get(), b = shared.get(), c = sum.get()](sycl::id<1> i) { c[i] += a[i] + b[i]; });
    std::vector<int> result(count);
    queue.memcpy(result.data(), sum.get(), bytes, added).wait_and_throw();

    expect_each(result.data(), count, [](int i) { return i + 7; });
}

void buffers(sycl::queue& queue)
{
    std::vector<int> input(count), output(count);
    std::iota(input.begin(), input.end(), 0);
    {
        sycl::buffer in{input}, out{output};
        queue.submit([&](sycl::handler& group) {
            sycl::accessor from{in, group, sycl::read_only};
            sycl::accessor to{out, group, sycl::write_only, sycl::no_init};
            group.parallel_for<BufferSquare>(count, [=](sycl::id<1> i) { to[i] = from[i] * from[i]; });
        });
        queue.submit([&](sycl::handler& group) {
            sycl::accessor values{out, group, sycl::read_write};
            group.parallel_for<BufferOffset>(count, [=](sycl::id<1> i) { values[i] += 3; });
        });
    }
    expect_each(output.data(), count, [](int i) { return i * i + 3; });
}

void reduction(sycl::queue& queue)
{
    const Array values = indices(queue, alloc::shared);
    const Array sum = indices(queue, alloc::shared);

    queue
        .parallel_for<ReductionSum>(
            sycl::nd_range<1>{count, 64}, sycl::reduction(sum.get(), sycl::plus<>{}),
            [v = values.get()](sycl::nd_item<1> item, auto& total) { total += v[item.get_global_id()]; })
        .wait_and_throw();

    expect_each(sum.get(), 1, [](int) { return static_cast<int>(count * (count - 1) / 2); });
}

// Each work group sums its values in local memory, as a tree.
void local(sycl::queue& queue)
{
    constexpr int width = 64;
    const Array values = indices(queue, alloc::shared);
    const Array sums = allocate(queue, alloc::shared);

    queue.submit([&](sycl::handler& group) {
        sycl::local_accessor<int> partial{width, group};
        group.parallel_for<LocalSum>(
            sycl::nd_range<1>{count, width}, [=, in = values.get(), out = sums.get()](sycl::nd_item<1> item) {
                const std::size_t self = item.get_local_id(0);
                partial[self] = in[item.get_global_id(0)];
                for (std::size_t stride = width / 2; stride > 0; stride /= 2) {
                    sycl::group_barrier(item.get_group());
                    if (self < stride) {
                        partial[self] += partial[self + stride];
                    }
                }
                if (self == 0) {
                    out[item.get_group(0)] = partial[0];
                }
            });
    });
    queue.wait_and_throw();

    expect_each(sums.get(), count / width, [](int i) { return i * width * width + width * (width - 1) / 2; });
}

// Submits a kernel, a host task and another kernel, which together turn v into 2 (v + 1) + 3.
template <typename Before, typename After>
void submit_around_host_task(sycl::queue& queue, int* values)
{
    const sycl::event before = queue.parallel_for<Before>(count, [=](sycl::id<1> i) { values[i] += 1; });
    const sycl::event task = queue.submit([&](sycl::handler& group) {
        group.depends_on(before);
        group.host_task([=] {
            for (std::size_t i = 0; i < count; ++i) {
                values[i] *= 2;
            }
        });
    });
    queue.parallel_for<After>(count, task, [=](sycl::id<1> i) { values[i] += 3; });
}

void host_task(sycl::queue& queue)
{
    const Array values = indices(queue, alloc::shared);
    submit_around_host_task<BeforeHostTask, AfterHostTask>(queue, values.get());
    queue.wait_and_throw();
    expect_each(values.get(), count, [](int i) { return 2 * (i + 1) + 3; });
}

// Records what `submit` submits as a graph, then replays it back to back with no wait between.
template <typename Submit>
void record_and_replay(sycl::queue& queue, Submit submit)
{
    graphs::command_graph graph{queue.get_context(), queue.get_device()};
    graph.begin_recording(queue);
    submit();
    graph.end_recording();
    auto executable = graph.finalize();
    for (int replay = 0; replay < replays; ++replay) {
        queue.ext_oneapi_graph(executable);
    }
    queue.wait_and_throw();
}

void graph(sycl::queue& queue)
{
    const Array values = indices(queue, alloc::shared);
    const Array totals = indices(queue, alloc::shared);

    record_and_replay(queue, [&queue, v = values.get(), t = totals.get()] {
        sycl::event last = queue.parallel_for<GraphIncrement>(count, [=](sycl::id<1> i) { v[i] += 1; });
        last = queue.parallel_for<GraphDouble>(count, last, [=](sycl::id<1> i) { v[i] *= 2; });
        queue.parallel_for<GraphAccumulate>(count, last, [=](sycl::id<1> i) { t[i] += v[i]; });
    });

    expect_each(totals.get(), count, [](int value) {
        int total = value;
        for (int replay = 0; replay < replays; ++replay) {
            value = 2 * (value + 1);
            total += value;
        }
        return total;
    });
}

void graph_host_task(sycl::queue& queue)
{
    const Array values = indices(queue, alloc::shared);

    record_and_replay(queue, [&] {
        submit_around_host_task<GraphBeforeHostTask, GraphAfterHostTask>(queue, values.get());
    });

    expect_each(values.get(), count, [](int value) {
        for (int replay = 0; replay < replays; ++replay) {
            value = 2 * (value + 1) + 3;
        }
        return value;
    });
}

// The program's own view of device time: three kernels in a chain.
void profiling(sycl::queue& queue)
{
    using namespace sycl::info::event_profiling;
    constexpr std::uint64_t ten_seconds = 10'000'000'000;
    const Array values = indices(queue, alloc::shared);

    std::vector<sycl::event> chain;
    for (int launch = 0; launch < 3; ++launch) {
        chain.push_back(
            queue.parallel_for<Profiled>(count, chain, [v = values.get()](sycl::id<1> i) { v[i] += 1; }));
    }
    queue.wait_and_throw();

    std::uint64_t previous_end = 0;
    for (const sycl::event& event : chain) {
        const std::uint64_t start = event.get_profiling_info<command_start>();
        const std::uint64_t end = event.get_profiling_info<command_end>();
        expect(event.get_profiling_info<command_submit>() > 0, "a time of submission");
        expect(previous_end <= start, "a kernel to start after the one that it depends on");
        expect(start < end && end - start < ten_seconds, "a kernel to take some time, but little");
        previous_end = end;
    }
    expect_each(values.get(), count, [](int i) { return i + 3; });
}

// Each launch has a value of its own, so none needs an event or an order.
void many(sycl::queue& queue)
{
    constexpr int launches = 2000;
    static_assert(launches <= count);
    const Array values = indices(queue, alloc::shared);

    for (int launch = 0; launch < launches; ++launch) {
        queue.single_task<Small>([value = &values[launch]] { *value += 1; });
    }
    queue.wait_and_throw();

    expect_each(values.get(), launches, [](int i) { return i + 1; });
}

// For a driver that accepts work and executes none: two copies and three kernels.
void no_check(sycl::queue& queue)
{
    const Array host = indices(queue, alloc::host);
    const Array device = allocate(queue, alloc::device);

    sycl::event last = queue.memcpy(device.get(), host.get(), bytes);
    for (int launch = 0; launch < 3; ++launch) {
        last = queue.parallel_for<Unchecked>(count, last, [v = device.get()](sycl::id<1> i) { v[i] += 1; });
    }
    queue.memcpy(host.get(), device.get(), bytes, last);
    queue.wait_and_throw();
}

const std::map<std::string, void (*)(sycl::queue&)> cases{
    {"usm", usm},
    {"buffers", buffers},
    {"reduction", reduction},
    {"local", local},
    {"host-task", host_task},
    {"graph", graph},
    {"graph-host-task", graph_host_task},
    {"profiling", profiling},
    {"many", many},
    {"no-check", no_check},
};

// Reads the queue's properties from all arguments, so the case `profiling` implies its property.
sycl::property_list properties(const std::vector<std::string>& arguments)
{
    bool ordered = false, profiled = false;
    for (const std::string& argument : arguments) {
        ordered |= argument == "in-order";
        profiled |= argument == "profiling";
        expect(&argument == &arguments.front() || argument == "in-order" || argument == "profiling",
               "in-order or profiling, found " + argument);
    }
    const sycl::property::queue::in_order in_order;
    const sycl::property::queue::enable_profiling enable_profiling;
    if (ordered && profiled) {
        return {in_order, enable_profiling};
    }
    if (ordered) {
        return {in_order};
    }
    if (profiled) {
        return {enable_profiling};
    }
    return {};
}

} // namespace

int main(int argc, char** argv)
try {
    const std::vector<std::string> arguments{argv + 1, argv + argc};
    if (arguments.empty() || cases.count(arguments.front()) == 0) {
        std::cerr << "usage: " << argv[0] << " CASE [in-order] [profiling]\ncases:";
        for (const auto& entry : cases) {
            std::cerr << ' ' << entry.first;
        }
        std::cerr << '\n';
        return EXIT_FAILURE;
    }
    sycl::queue queue{properties(arguments)};
    cases.at(arguments.front())(queue);
    std::cout << "ok\n";
} catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return EXIT_FAILURE;
}
