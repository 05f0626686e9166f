#include "streamer.hpp"

#include <emmintrin.h>

#include <algorithm>
#include <cstring>

#include "blitter.hpp"
#include "kernels.hpp"

namespace card {
namespace {

enum Client { MEMORY_INTERFACE = 0, BLITTER = 2, PIPELINE = 3 };
enum MemoryInterface {
  NOOP = 0x00, SET_PREDICATE = 0x01, USER_INTERRUPT = 0x02, ARB_CHECK = 0x05, ARB_ON_OFF = 0x08, MEM_FENCE = 0x09,
  BATCH_END = 0x0a, FIRST_WITH_LENGTH = 0x10, MATH = 0x1a, SEMAPHORE_WAIT = 0x1c, STORE_DATA = 0x20,
  LOAD_REGISTER_IMMEDIATE = 0x22, STORE_REGISTER = 0x24, FLUSH = 0x26, LOAD_REGISTER_MEMORY = 0x29,
  LOAD_REGISTER_REGISTER = 0x2a, ATOMIC = 0x2f, BATCH_START = 0x31,
};
enum Pipeline {
  STATE_PREFETCH = 0x6003, STATE_BASE_ADDRESS = 0x6101, STATE_SIP = 0x6102, STATE_COMPUTE_MODE = 0x6105,
  RAY_TRACING_STATE = 0x6106, FENCE_ADDRESS = 0x6109, PIPELINE_SELECT = 0x6904, FRONT_END_STATE = 0x7200,
  COMPUTE_WALKER = 0x7208, BINDING_TABLE_POOL = 0x7919, PIPE_CONTROL = 0x7a00,
};
enum Register {  // relative to the engine
  PARTITION_MASK = 0x1fc, PARTITION_ID = 0x21c, TIMESTAMP = 0x358, CONTEXT_TIMESTAMP = 0x3a8, PARTITION_STRIDE = 0x3b4,
  PREDICATE_RESULT = 0x3bc, GROUP_COUNTS = 0x500, GENERAL = 0x600,
};
enum PostSync { NO_WRITE = 0, WRITE_VALUE = 1, WRITE_TIMESTAMP = 3 };

constexpr uint32_t RENDER_BASE = 0x2000, COMPUTE_BASE = 0x1a000, COPY_BASE = 0x22000;
constexpr unsigned COMMANDS_PER_TURN = 200, KERNELS_AT_ONCE = 16, FLUSH_NS = 200;

unsigned dwords(uint32_t header) {
  bool single = header >> 29 == MEMORY_INTERFACE ? header >> 23 < FIRST_WITH_LENGTH : header >> 16 == PIPELINE_SELECT;
  return single ? 1 : (header & 0xff) + 2;
}

template <class T> T apply_atomic(T *target, uint32_t operation, T first, T second) {
  enum { MOVE = 4, INCREMENT = 5, DECREMENT = 6, ADD = 7, COMPARE_AND_WRITE = 14 };
  std::atomic_ref<T> word(*target);
  switch (operation) {
    case MOVE: return word.exchange(first);
    case INCREMENT: return word++;
    case DECREMENT: return word--;
    case ADD: return word.fetch_add(first);
    case COMPARE_AND_WRITE: return word.compare_exchange_strong(first, second), first;
  }
  throw NotModelled{"atomic operation", operation};
}

}  // namespace

Streamer::Streamer(uint32_t id, const Clock &clock, std::shared_ptr<AddressSpace> space) : id(id), clock(clock), space(std::move(space)) {}

void Streamer::submit(Batch batch) {
  std::lock_guard lock(mutex);
  submitted.push_back(std::move(batch));
}

bool Streamer::take_batch() {
  std::lock_guard lock(mutex);
  if (submitted.empty()) return false;
  batch = std::move(submitted.front());
  submitted.pop_front();
  here = batch.address;
  prefetched_at = 0;
  catch_up();
  return true;
}

Streamer::Progress Streamer::advance() {
  worked = false;
  try {
    for (unsigned i = 0; i < COMMANDS_PER_TURN && !halted; i++) {
      retire();
      if (!(here || take_batch()) || is_held_up() || !step()) break;
    }
  } catch (PageFault fault) {
    if (!halted.exchange(true)) complain("queue %u is banned: page fault at %#lx, by the command at %#lx", id, fault.address, here);
  } catch (NotModelled gap) {
    if (!halted.exchange(true)) complain("queue %u is banned: %s %#x at %#lx is not modelled", id, gap.what, gap.code, here);
  }
  if (halted) return {};
  return {worked, here != 0, running.empty() ? UINT64_MAX : running.begin()->first};
}

// A queue that has just written something may lose its engine for a while, as to another process.
bool Streamer::is_held_up() {
  if (!settings().jitter_ns) return false;
  if (worked && !held_until && rand_r(&dice) % 4 == 0) held_until = now_ns() + rand_r(&dice) % settings().jitter_ns;
  if (now_ns() < held_until) return true;
  if (held_until) held_until = 0, catch_up();
  return false;
}

// Reads the command that is to run, and gives its length.
unsigned Streamer::fetch(Command &c) {
  uint64_t index = (here - prefetched_at) / 4;
  if (index < std::size(prefetched) && index + dwords(prefetched[index]) <= std::size(prefetched)) {
    std::copy_n(prefetched + index, dwords(prefetched[index]), c.dw);
  } else {
    prefetched_at = 0;
    space->read(here, c.dw, 4 * dwords(space->load<uint32_t>(here)));
  }
  return dwords(c.dw[0]);
}

bool Streamer::step() {
  Command c;
  unsigned length = fetch(c);
  next = here + 4 * length;
  if (c.dw[0] >> 23 == FLUSH || c.dw[0] >> 16 == PIPE_CONTROL) space->read(prefetched_at = next, prefetched, sizeof prefetched);
  bool done = true;
  if (skipping && c.dw[0] >> 23 != SET_PREDICATE) {
  } else if (c.dw[0] >> 29 == MEMORY_INTERFACE) {
    done = memory_interface(c);
  } else if (c.dw[0] >> 29 == PIPELINE) {
    done = pipeline(c);
  } else if (c.dw[0] >> 29 == BLITTER) {
    if ((done = running.empty())) begin({blit(c, *space), time, NO_WRITE, 0, 0});
  } else {
    throw NotModelled{"command", c.dw[0]};
  }
  if (settings().log && c.dw[0] && !stalled) {
    char text[80] = "";
    for (unsigned i = 0; i < std::min(length, 8u); i++) sprintf(text + 9 * i, " %08x", c.dw[i]);
    complain("queue %u at %#lx:%s%s", id, here, text, !done ? " (waits)" : skipping ? " (skipping)" : "");
  }
  stalled = !done;
  if (done) here = next, just_written.clear();
  return done;
}

// ---- registers

uint32_t &Streamer::cell(uint32_t offset) {
  uint32_t base = offset & 0x7ff000;
  bool own = base == 0 || base == RENDER_BASE || base == COMPUTE_BASE || base == COPY_BASE;
  return own ? registers[(offset & 0xfff) / 4] : foreign_register;
}

uint32_t Streamer::read_register(uint32_t offset) {
  switch (offset & 0xfff) {
    case TIMESTAMP: return clock.ticks(time);
    case TIMESTAMP + 4: return clock.ticks(time) >> 32;
    case CONTEXT_TIMESTAMP: return context_ticks(time);
  }
  return cell(offset);
}

uint64_t Streamer::general(uint32_t index) { return cell(GENERAL + 8 * index) | uint64_t(cell(GENERAL + 8 * index + 4)) << 32; }

void Streamer::set_general(uint32_t index, uint64_t value) {
  cell(GENERAL + 8 * index) = value;
  cell(GENERAL + 8 * index + 4) = value >> 32;
}

// Tiles that run one batch together write to places of their own.
uint64_t Streamer::partition_offset(bool wanted) { return wanted ? uint64_t(cell(PARTITION_ID)) * cell(PARTITION_STRIDE) : 0; }

// ---- commands that every engine has

bool Streamer::memory_interface(const Command &c) {
  switch (c.bits(0, 23, 28)) {
    case NOOP: case USER_INTERRUPT: case ARB_CHECK: case ARB_ON_OFF: case MEM_FENCE:
      return true;
    case SET_PREDICATE: return set_predicate(c), true;
    case BATCH_START: return jump(c), true;
    case BATCH_END: return end_batch();
    case MATH: return math(c), true;
    case ATOMIC: return atomic(c), true;
    case SEMAPHORE_WAIT: return semaphore(c);
    case STORE_DATA: {
      uint64_t address = (c.qword(1) & ~3ull) + partition_offset(c.bit(0, 11));
      if (c.bit(0, 21)) space->store(address, c.qword(3));
      else space->store(address, c.dw[3]);
      return worked = true;
    }
    case LOAD_REGISTER_IMMEDIATE:
      for (unsigned i = 1; i < dwords(c.dw[0]); i += 2) cell(c.dw[i]) = c.dw[i + 1];
      return true;
    case LOAD_REGISTER_REGISTER:
      cell(c.dw[2]) = read_register(c.dw[1]);
      return true;
    case LOAD_REGISTER_MEMORY:
      cell(c.dw[1]) = space->load<uint32_t>((c.qword(2) & ~3ull) + partition_offset(c.bit(0, 16)));
      return catch_up(), true;
    case STORE_REGISTER:
      space->store((c.qword(2) & ~3ull) + partition_offset(c.bit(0, 16)), read_register(c.dw[1]));
      return true;
    case FLUSH:
      if (!drain()) return false;
      return post_sync(c.bits(0, 14, 15), c.qword(1) & ~7ull, c.qword(3)), true;
  }
  throw NotModelled{"command", c.dw[0]};
}

void Streamer::set_predicate(const Command &c) {
  bool result = cell(PREDICATE_RESULT) & 1, outside = cell(PARTITION_ID) & cell(PARTITION_MASK) & 0xffff;
  uint32_t by_result = c.bits(0, 0, 3), by_partition = c.bits(0, 4, 5);
  skipping = by_result == 15 || by_result == (result ? 2 : 1) || by_partition == (outside ? 2 : 1);
}

void Streamer::jump(const Command &c) {
  if (c.bit(0, 22)) returns.assign(1, next);
  prefetched_at = 0;
  next = (c.bit(0, 18) ? general(0) : c.qword(1)) & ~3ull;
  if (!next) throw PageFault{0};  // to `advance` that would look like the end of a batch
  catch_up();
}

bool Streamer::end_batch() {
  if (!returns.empty()) {
    next = returns.back();
    returns.pop_back();
    return true;
  }
  if (!running.empty()) return false;
  for (auto [address, value] : batch.fences) space->store(address, value);
  next = 0;
  return worked = true;
}

bool Streamer::semaphore(const Command &c) {
  if (c.bit(0, 16)) throw NotModelled{"wait for a register", c.dw[0]};
  uint64_t address = (c.qword(2) & ~3ull) + partition_offset(c.bit(0, 18));
  uint32_t seen = space->load<uint32_t>(address), wanted = c.bit(0, 17) ? cell(GENERAL) : c.dw[1];
  auto releases = [&](uint32_t value) {
    bool outcomes[8] = {value > wanted, value >= wanted, value < wanted, value <= wanted, value == wanted, value != wanted};
    return outcomes[c.bits(0, 12, 14)];
  };
  auto own = just_written.find(address & AddressSpace::MASK);
  if (releases(seen) || (own != just_written.end() && releases(own->second))) return catch_up(), true;
  if (!stalled) report_at = now_ns() + settings().stall_ns;
  if (now_ns() > report_at) {
    constexpr const char *SIGNS[8] = {">", ">=", "<", "<=", "==", "!=", "?", "?"};
    complain("queue %u still waits for [%#lx] = %#x to be %s %#x", id, c.qword(2), seen, SIGNS[c.bits(0, 12, 14)], wanted);
    report_at = UINT64_MAX;
  }
  return false;
}

void Streamer::atomic(const Command &c) {
  uint64_t address = (c.qword(1) & ~3ull) + partition_offset(c.bit(1, 0)), first = general(0), second = general(2);
  if (c.bit(0, 18)) first = c.dw[3] | uint64_t(c.dw[5]) << 32, second = c.dw[4] | uint64_t(c.dw[6]) << 32;
  uint32_t operation = c.bits(0, 8, 12);
  uint64_t before = c.bits(0, 19, 20) ? apply_atomic<uint64_t>(space->word<uint64_t>(address), operation, first, second)
                                      : apply_atomic<uint32_t>(space->word<uint32_t>(address), operation, first, second);
  if (c.bit(0, 16)) set_general(4, before), catch_up();
  worked = true;
}

void Streamer::math(const Command &c) {
  enum {
    NOTHING = 0x000, FENCE_READ = 0x001, FENCE_WRITE = 0x002, LOAD = 0x080, LOAD_ZERO = 0x081, LOAD_INDIRECT = 0x082,
    ADD = 0x100, SUBTRACT = 0x101, AND = 0x102, OR = 0x103, SHIFT_LEFT = 0x105, STORE = 0x180, STORE_INDIRECT = 0x181,
  };
  enum { A = 0x20, B = 0x21, ACCUMULATOR = 0x31, ZERO = 0x32, CARRY = 0x33 };
  uint64_t a = 0, b = 0, accumulator = 0;
  bool carry = false;
  auto get = [&](uint32_t operand) -> uint64_t {
    switch (operand) {
      case A: return a;
      case B: return b;
      case ACCUMULATOR: return accumulator;
      case ZERO: return accumulator ? 0 : ~0ull;
      case CARRY: return carry ? ~0ull : 0;
    }
    return general(operand & 15);
  };
  auto set = [&](uint32_t operand, uint64_t value) {
    if (operand == A) a = value;
    else if (operand == B) b = value;
    else set_general(operand & 15, value);
  };
  for (unsigned i = 1; i < dwords(c.dw[0]); i++) {
    uint32_t first = c.bits(i, 10, 19), second = c.bits(i, 0, 9);
    switch (c.bits(i, 20, 31)) {
      case NOTHING: case FENCE_READ: case FENCE_WRITE: break;
      case LOAD: case STORE: set(first, get(second)); break;
      case LOAD_ZERO: set(first, 0); break;
      case LOAD_INDIRECT: set(first, space->load<uint64_t>(get(second))); break;
      case STORE_INDIRECT: space->store(get(first), get(second)); break;
      case ADD: accumulator = a + b, carry = accumulator < a; break;
      case SUBTRACT: accumulator = a - b, carry = a < b; break;
      case AND: accumulator = a & b; break;
      case OR: accumulator = a | b; break;
      case SHIFT_LEFT: accumulator = b < 64 ? a << b : 0; break;
      default: throw NotModelled{"arithmetic instruction", c.dw[i]};
    }
  }
}

// ---- commands of the compute engines

bool Streamer::pipeline(const Command &c) {
  switch (c.dw[0] >> 16) {
    case STATE_PREFETCH: case STATE_SIP: case STATE_COMPUTE_MODE: case RAY_TRACING_STATE: case FENCE_ADDRESS:
    case PIPELINE_SELECT: case FRONT_END_STATE: case BINDING_TABLE_POOL:
      return true;
    case STATE_BASE_ADDRESS:
      if (c.bit(1, 0)) general_state = c.qword(1) & ~0xfffull;
      if (c.bit(10, 0)) instruction_base = c.qword(10) & ~0xfffull;
      return true;
    case PIPE_CONTROL: {
      bool stalls = c.bit(1, 20) || c.bits(1, 14, 15) != NO_WRITE;
      if (stalls && !drain()) return false;
      return post_sync(c.bits(1, 14, 15), (c.qword(2) & ~3ull) + partition_offset(c.bit(0, 14)), c.qword(4)), true;
    }
    case COMPUTE_WALKER: return walker(c);
  }
  throw NotModelled{"command", c.dw[0]};
}

bool Streamer::walker(const Command &c) {
  if (running.size() >= KERNELS_AT_ONCE) return false;
  Launch launch{};
  launch.instructions = instruction_base + (c.dw[18] & ~63u);
  size_t inlined = c.bit(4, 25) ? 32 : 0, indirect = c.bits(2, 0, 16);
  launch.payload.resize(inlined + indirect);
  if (inlined) memcpy(launch.payload.data(), &c.dw[31], inlined);
  space->read(general_state + (c.dw[3] & ~63u), launch.payload.data() + inlined, indirect);
  for (unsigned axis = 0; axis < 3; axis++) {
    launch.first_group[axis] = c.dw[10 + axis];
    launch.end_group[axis] = c.bit(0, 10) ? cell(GROUP_COUNTS + 4 * axis) : c.dw[7 + axis];
  }
  if (c.bit(0, 9) && c.bits(2, 30, 31)) {
    launch.shared_command = here;
    launch.tile = cell(PARTITION_ID);
    uint64_t axis = c.bits(2, 30, 31) - 1, share = c.dw[14], all = launch.end_group[axis];
    launch.first_group[axis] = std::min(all, cell(PARTITION_ID) * share);
    launch.end_group[axis] = std::min(all, launch.first_group[axis] + share);
  }
  // The tiles' timestamp packets lie side by side, whatever the stride of other writes.
  uint32_t operation = c.bits(26, 0, 1);
  uint64_t offset = operation == WRITE_TIMESTAMP && c.bit(0, 9) ? cell(PARTITION_ID) * sizeof(__m128i) : partition_offset(c.bit(0, 9));
  begin({run_kernel(launch, *space), time, operation, c.qword(27) + offset, c.qword(29)});
  return true;
}

// ---- work under way

void Streamer::begin(Running job) {
  if (job.post_sync == WRITE_TIMESTAMP && settings().early_start)
    space->store(job.address, context_ticks(job.start) | clock.ticks(job.start) << 32);
  uint64_t end = job.start + job.work.ns;
  running.emplace(end, std::move(job));
  worked = true;
}

void Streamer::retire() {
  while (!running.empty() && running.begin()->first <= now_ns()) {
    auto &[end, job] = *running.begin();
    time = std::max(time, end);
    if (job.work.effect) job.work.effect();
    record(job.work.truth, id, job.start, end);
    uint64_t address = job.address & AddressSpace::MASK;
    if (job.post_sync == WRITE_TIMESTAMP) {
      uint32_t packet[4] = {context_ticks(job.start), uint32_t(clock.ticks(job.start)), context_ticks(end), uint32_t(clock.ticks(end))};
      _mm_storeu_si128(space->word<__m128i_u>(address), _mm_loadu_si128(reinterpret_cast<__m128i_u *>(packet)));
      for (unsigned i = 0; i < 4; i++) just_written[address + 4 * i] = packet[i];
    } else if (job.post_sync != NO_WRITE) {
      post_sync(job.post_sync, address, job.value);
      just_written[address] = job.value;
    }
    running.erase(running.begin());
    worked = true;
  }
}

// A flush waits for all work, and takes a moment more. So a stamp behind it is later than the work's
// end, even after the driver has cleared its lowest bit.
bool Streamer::drain() {
  if (!running.empty()) return false;
  time += FLUSH_NS;
  while (now_ns() < time) _mm_pause();
  return true;
}

void Streamer::post_sync(uint32_t operation, uint64_t address, uint64_t value) {
  if (operation == NO_WRITE) return;
  space->store(address, operation == WRITE_TIMESTAMP ? clock.ticks(time) : value);
  worked = true;
}

}  // namespace card
