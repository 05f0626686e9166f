#include "kernels.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <optional>

#include "settings.hpp"
#include "zebin.hpp"

namespace card {
namespace {

// A 64-bit argument with this in its upper half has the kernel's length in µs in its lower half.
constexpr uint32_t SPIN_MARK = 0x5350494e;

std::optional<uint32_t> asked_us(const std::vector<char> &payload) {
  for (size_t at = 0; at + 8 <= payload.size(); at += 4) {
    uint32_t halves[2];
    memcpy(halves, &payload[at], 8);
    if (halves[1] == SPIN_MARK) return halves[0];
  }
  return std::nullopt;
}

// One launch of a built-in kernel.
struct Call {
  const BuiltIn &kernel;
  const Launch &launch;
  AddressSpace &space;

  // An argument, or one element of an argument that is a vector.
  uint64_t operator[](uint32_t index) const { return element(index, 0, 1); }
  uint64_t element(uint32_t index, uint32_t which, uint32_t of) const {
    auto found = kernel.arguments.find(index);
    if (found == kernel.arguments.end()) return 0;
    uint32_t size = std::min(found->second.size / of, 8u);
    return payload(found->second.offset + which * size, size);
  }
  uint64_t payload(uint32_t offset, uint32_t size) const {
    if (offset + size > launch.payload.size()) throw NotModelled{"argument at offset", offset};
    uint64_t value = 0;
    memcpy(&value, &launch.payload[offset], size);
    return value;
  }
  uint64_t group_size(int axis) const { return payload(kernel.group_size_offset + 4 * axis, 4); }
  uint64_t first(int axis = 0) const { return launch.first_group[axis] * group_size(axis); }
  uint64_t end(int axis = 0) const { return launch.end_group[axis] * group_size(axis); }
  uint64_t items(uint64_t limit = UINT64_MAX) const { return std::min(end(), limit) - std::min(first(), limit); }

  Work copy(uint64_t to, uint64_t from, uint64_t item_bytes, uint64_t limit = UINT64_MAX) const {
    uint64_t skip = first() * item_bytes, bytes = items(limit) * item_bytes;
    return {{"copy", kernel.name, bytes}, transfer_ns(bytes), [=, &space = space] { space.copy(to + skip, from + skip, bytes); }};
  }

  Work copy_region(uint32_t axes) const {
    uint32_t coordinates = axes == 2 ? 2 : 4;
    struct Side {
      uint64_t corner, row, slice;
    } sides[2];
    for (uint32_t i = 0; i < 2; i++) {
      uint64_t row = element(4 + i, 0, axes - 1), slice = axes == 3 ? element(4 + i, 1, 2) : 0;
      auto origin = [&](uint32_t axis) { return axis < axes ? element(2 + i, axis, coordinates) + first(axis) : 0; };
      sides[i] = {(*this)[i] + origin(0) + origin(1) * row + origin(2) * slice, row, slice};
    }
    uint64_t width = items(), height = end(1) - first(1), depth = end(2) - first(2), bytes = width * height * depth;
    return {{"copy", kernel.name, bytes}, transfer_ns(bytes), [=, from = sides[0], to = sides[1], &space = space] {
              for (uint64_t z = 0; z < depth; z++)
                for (uint64_t y = 0; y < height; y++)
                  space.copy(to.corner + y * to.row + z * to.slice, from.corner + y * from.row + z * from.slice, width);
            }};
  }

  Work fill(uint64_t to, uint64_t item_bytes, std::vector<char> pattern) const {
    uint64_t skip = first() * item_bytes, bytes = items() * item_bytes;
    std::rotate(pattern.begin(), pattern.begin() + skip % pattern.size(), pattern.end());
    return {{"fill", kernel.name, bytes}, transfer_ns(bytes),
            [=, &space = space] { space.fill(to + skip, bytes, pattern.data(), pattern.size()); }};
  }
  std::vector<char> pattern_at(uint64_t address, uint64_t size) const {
    std::vector<char> pattern(std::max<uint64_t>(size, 1));
    space.read(address, pattern.data(), size);
    return pattern;
  }
  static std::vector<char> pattern_of(uint64_t value, size_t size) {
    auto *bytes = reinterpret_cast<char *>(&value);
    return {bytes, bytes + size};
  }

  // Events are read when the kernel starts and results written when it ends, so that a missing
  // barrier on either side shows.
  Work query_timestamps(uint64_t offsets, bool global_only) const {
    std::vector<std::pair<uint64_t, std::array<uint64_t, 4>>> results;
    for (uint64_t i = first(); i < end(); i++) {
      struct {
        uint64_t address, packets, dwords;
      } event;
      space.read((*this)[0] + i * sizeof event, &event, sizeof event);
      uint64_t start[2] = {UINT64_MAX, UINT64_MAX}, stop[2] = {};  // context, global
      for (uint64_t field = 0; field < 4 * std::max<uint64_t>(event.packets, 1); field++) {
        uint64_t stamp = 0, size = event.dwords == 2 ? 8 : 4;
        space.read(event.address + field * size, &stamp, size);
        if (field % 4 < 2) start[field % 2] = std::min(start[field % 2], stamp);
        else stop[field % 2] = std::max(stop[field % 2], stamp);
      }
      uint64_t offset = offsets ? space.load<uint64_t>(offsets + 8 * i) / 8 * 8 : 32 * i;
      results.push_back({(*this)[1] + offset, {start[1], stop[1], start[global_only], stop[global_only]}});
    }
    return {{"query", kernel.name, results.size() * 32}, transfer_ns(0), [results, &space = space] {
              for (auto &[address, result] : results) space.write(address, result.data(), sizeof result);
            }};
  }
};

Work built_in(const Call &c) {
  std::string name = c.kernel.name;
  // Driver 25.18 has each kernel a second time, with wider arguments and this ending.
  if (constexpr std::string_view WIDE = "Stateless"; name.ends_with(WIDE)) name.resize(name.size() - WIDE.size());
  if (name == "QueryKernelTimestamps") return c.query_timestamps(0, c[2] != 0);
  if (name == "QueryKernelTimestampsWithOffsets") return c.query_timestamps(c[2], c[3] != 0);
  if (name == "copyBufferToBufferBytesSingle") return c.copy(c[0], c[1], 1);
  if (name == "CopyBufferToBufferSideRegion") return c.copy(c[0] + c[3], c[1] + c[4], 1, c[2]);
  if (name == "CopyBufferToBufferMiddleRegion") return c.copy(c[0] + c[3], c[1] + c[4], 16, c[2]);
  if (name == "CopyBufferRectBytes2d") return c.copy_region(2);
  if (name == "CopyBufferRectBytes3d") return c.copy_region(3);
  if (name == "FillBufferImmediate") return c.fill(c[0] + c[1], 16, c.pattern_of(c[2], 4));
  if (name == "FillBufferImmediateLeftOver") return c.fill(c[0] + c[1], 1, c.pattern_of(c[2], 1));
  if (name == "FillBufferSSHOffset") return c.fill(c[0] + c[1], 1, c.pattern_at(c[2] + c[3], c.group_size(0)));
  if (name == "FillBufferMiddle") return c.fill(c[0] + c[1], 4, c.pattern_at(c[2], 4 * c[3]));
  if (name == "FillBufferLeftLeftover" || name == "FillBufferRightLeftover") return c.fill(c[0] + c[1], 1, c.pattern_at(c[2], c[3]));
  complain("the built-in kernel %s is not modelled, and does nothing", name.c_str());
  return {{"kernel", name}, settings().kernel_ns};
}

Truth kernel_named(std::string name, const Launch &launch) { return {"kernel", std::move(name), 0, launch.shared_command, launch.tile}; }

// The tests write kernels without a compiler, in tests/src/ze/zebin.rs. In place of instructions,
// such a kernel has this mark and its name. Its one argument means what it does on the soft device.
constexpr std::string_view TEST_MARK = "a kernel of the tests: ";

Work test_kernel(const std::string &name, const Launch &launch, AddressSpace &space) {
  uint64_t argument;
  if (launch.payload.size() < sizeof argument) throw NotModelled{"argument at offset", 0};
  memcpy(&argument, launch.payload.data(), sizeof argument);
  if (name != "add_one") return {kernel_named(name, launch), argument};
  return {kernel_named(name, launch), settings().kernel_ns, [=, &space, counts = launch.tile == 0] {
            if (counts) std::atomic_ref(*space.word<uint32_t>(argument))++;
          }};
}

}  // namespace

Work run_kernel(const Launch &launch, AddressSpace &space) {
  std::span<char> instructions = space.find(launch.instructions);
  if (std::string_view(instructions.data(), instructions.size()).starts_with(TEST_MARK))
    return test_kernel(instructions.data() + TEST_MARK.size(), launch, space);

  // Built-in kernels stay where they are, in memory of their own, so the answer for a place holds.
  static auto &known = *new std::map<const char *, const BuiltIn *>;
  auto [found, fresh] = known.insert({instructions.data(), nullptr});
  if (fresh) found->second = recognise(instructions);
  if (found->second) return built_in({*found->second, launch, space});

  if (auto us = asked_us(launch.payload)) return {kernel_named("spin_" + std::to_string(*us), launch), *us * 1000ull};
  return {kernel_named("other", launch), settings().kernel_ns};
}

}  // namespace card
