// usage: card-sycl usm | buffers | graph | shared | heap | two-queues  [in-order] [profiling] [tiles]
// Runs kernels of known lengths through Intel's SYCL runtime, on the emulated card. It checks the data
// that is copied and the profiling times. With `tiles`, a kernel may take longer than it asks for.
#include <sycl/sycl.hpp>

#include <cstdio>
#include <set>

// The card's log has these names too.
class spin_100;
class spin_200;
class spin_300;
class spin_400;
class spin_500;

namespace {

namespace graphs = sycl::ext::oneapi::experimental;
constexpr size_t BYTES = 8 << 20, WORDS = BYTES / 8;

std::set<std::string> words;
int failures;

// A kernel that has this among its arguments lasts that long on the card.
constexpr uint64_t mark(unsigned us) { return 0x5350494e00000000ull | us; }

template <class Name> sycl::event launch(sycl::queue &queue, unsigned us, std::vector<sycl::event> after, uint64_t *out) {
  return queue.parallel_for<Name>(sycl::nd_range<1>(4, 1), after, [out, value = mark(us)](sycl::nd_item<1>) { *out = value; });
}

sycl::event spin(sycl::queue &queue, unsigned us, std::vector<sycl::event> after, uint64_t *out) {
  switch (us) {
    case 100: return launch<spin_100>(queue, us, after, out);
    case 200: return launch<spin_200>(queue, us, after, out);
    case 300: return launch<spin_300>(queue, us, after, out);
    case 400: return launch<spin_400>(queue, us, after, out);
  }
  abort();
}

void check_data(bool right) {
  if (!right) failures++, fputs("the data is wrong\n", stderr);
}

void check_time(sycl::event event, unsigned us) {
  if (!words.count("profiling")) return;
  using namespace sycl::info::event_profiling;
  int64_t ns = event.get_profiling_info<command_end>() - event.get_profiling_info<command_start>();
  int64_t excess = ns - us * 1000l;
  if (excess < -1000 || (excess > 1000 && !words.count("tiles"))) failures++, fprintf(stderr, "a kernel of %u us took %ld ns\n", us, ns);
}

void usm(sycl::queue &queue, uint64_t *near, uint64_t *host) {
  for (int round = 0; round < 6; round++) {
    std::vector<std::pair<sycl::event, unsigned>> kept;
    sycl::event last = queue.memset(near, round, BYTES);
    for (unsigned i = 1; i <= 20; i++) {
      unsigned us = 100 * (1 + i % 4);
      last = spin(queue, us, {last}, near);
      if (i % 3 == 0) kept.push_back({last, us});
      if (i == 7) last = queue.ext_oneapi_submit_barrier({last});
      if (i == 13 && round % 2) last = queue.submit([&](sycl::handler &h) { h.depends_on(last), h.host_task([] {}); });
    }
    last = queue.memcpy(host, near, BYTES, last);
    if (round % 2) last.wait();
    while (last.get_info<sycl::info::event::command_execution_status>() != sycl::info::event_command_status::complete) {}
    for (auto [event, us] : kept) check_time(event, us);
    check_data(host[WORDS / 2] == 0x0101010101010101ull * round);
  }
}

void buffers(sycl::queue &queue) {
  std::vector<uint64_t> data(WORDS, 5);
  sycl::buffer buffer(data);
  for (unsigned i = 1; i <= 30; i++) {
    auto event = queue.submit([&](sycl::handler &h) {
      h.single_task<spin_500>([out = sycl::accessor(buffer, h), value = mark(500)] { out[0] = value; });
    });
    if (i % 10) continue;
    check_data(buffer.get_host_access()[1000] == 5);
    check_time(event, 500);
  }
}

void graph(sycl::queue &queue, uint64_t *near, uint64_t *host) {
  graphs::command_graph graph(queue);
  graph.begin_recording(queue);
  auto first = spin(queue, 100, {queue.memcpy(near, host, BYTES)}, near);
  auto last = spin(queue, 400, {spin(queue, 200, {first}, near), spin(queue, 300, {first}, near)}, near);
  queue.memcpy(host, near, BYTES, last);
  graph.end_recording();
  auto executable = graph.finalize();
  for (int i = 0; i < 12; i++) {
    queue.ext_oneapi_graph(executable);
    if (i % 4 == 0) queue.wait();
  }
  queue.wait();
}

void shared(sycl::queue &queue) {
  auto *both = sycl::malloc_shared<uint64_t>(WORDS, queue);
  for (unsigned i = 1; i <= 10; i++) {
    both[1000] = i;
    auto event = spin(queue, 100, {}, both);
    event.wait();
    check_time(event, 100);
    check_data(both[1000] == i);
  }
  sycl::free(both, queue);
}

// Copies go to and from memory that the driver knows nothing of.
void heap(sycl::queue &queue, uint64_t *near) {
  for (uint64_t round = 0; round < 10; round++) {
    std::vector<uint64_t> from(WORDS, round), to(WORDS);
    auto kernel = spin(queue, 200, {queue.memcpy(near, from.data(), BYTES)}, near);
    spin(queue, 300, {queue.memcpy(to.data(), near, BYTES, kernel)}, near).wait();
    check_time(kernel, 200);
    check_data(to[1000] == round);
  }
}

// A queue without immediate lists depends on an event of another, which a long chain keeps pending.
void two_queues(sycl::queue &first, uint64_t *near) {
  sycl::queue second(first.get_context(), first.get_device(), sycl::ext::intel::property::queue::no_immediate_command_list{});
  spin(second, 100, {}, near).wait();
  sycl::event last = spin(first, 400, {}, near);
  for (int i = 1; i < 100; i++) last = spin(first, 400, {last}, near);
  spin(second, 100, {last}, near).wait();
}

sycl::property_list properties() {
  sycl::property::queue::in_order order;
  sycl::property::queue::enable_profiling profile;
  using List = sycl::property_list;
  if (words.count("profiling")) return words.count("in-order") ? List{order, profile} : List{profile};
  return words.count("in-order") ? List{order} : List{};
}

}  // namespace

int main(int argc, char **argv) {
  words.insert(argv + 1, argv + argc);
  sycl::queue queue(sycl::gpu_selector_v, properties());
  auto *near = sycl::malloc_device<uint64_t>(WORDS, queue), *host = sycl::malloc_host<uint64_t>(WORDS, queue);
  if (words.count("usm")) usm(queue, near, host);
  if (words.count("buffers")) buffers(queue);
  if (words.count("graph")) graph(queue, near, host);
  if (words.count("shared")) shared(queue);
  if (words.count("heap")) heap(queue, near);
  if (words.count("two-queues")) two_queues(queue, near);
  queue.wait();
  sycl::free(near, queue), sycl::free(host, queue);
  return failures != 0;
}
