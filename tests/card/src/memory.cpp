#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "clock.hpp"
#include "settings.hpp"

namespace card {

constexpr uint64_t CAPACITY = 1ull << 40, GRANULE = 64 << 10;

Buffer::~Buffer() {
  if (!shared) madvise(bytes, size, MADV_REMOVE);
}

static int open_file(unsigned card) {
  if (settings().shared.empty()) return memfd_create("card", MFD_CLOEXEC);
  return open((settings().shared + "." + std::to_string(card)).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
}

Memory::Memory(unsigned card) : fd(open_file(card)) {
  void *mapped = MAP_FAILED;
  if (fd >= 0 && ftruncate(fd, CAPACITY) == 0)
    mapped = mmap(nullptr, CAPACITY, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  if (mapped == MAP_FAILED) complain("no room for the card's memory: %m"), abort();
  madvise(mapped, CAPACITY, MADV_DONTDUMP);
  base = static_cast<char *>(mapped);
  header = static_cast<Header *>(mapped);
  uint64_t unset = 0;
  header->origin.compare_exchange_strong(unset, now_ns());
}

int Memory::open_again() const { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }

std::shared_ptr<Buffer> Memory::allocate(uint64_t size) {
  if (size > CAPACITY) return nullptr;
  size = (size + GRANULE - 1) / GRANULE * GRANULE;
  uint64_t offset = GRANULE + header->used.fetch_add(size);
  if (offset + size > CAPACITY) return nullptr;
  return std::shared_ptr<Buffer>(new Buffer{base + offset, offset, size});
}

namespace {
struct Ticket {
  uint64_t origin, offset, size;  // the origin tells one card from another
};
}  // namespace

int Memory::export_buffer(Buffer &buffer) const {
  Ticket ticket{origin(), buffer.offset, buffer.size};
  int descriptor = memfd_create("dma-buf", MFD_CLOEXEC);
  if (ftruncate(descriptor, buffer.size) || pwrite(descriptor, &ticket, sizeof ticket, 0) != sizeof ticket) return close(descriptor), -1;
  buffer.shared = true;
  return descriptor;
}

std::shared_ptr<Buffer> Memory::import_buffer(int descriptor) const {
  Ticket ticket;
  if (pread(descriptor, &ticket, sizeof ticket, 0) != sizeof ticket) return nullptr;
  if (ticket.origin != origin()) return complain("a buffer of another card cannot be imported; see CARD_SHARED"), nullptr;
  return std::shared_ptr<Buffer>(new Buffer{base + ticket.offset, ticket.offset, ticket.size, true});
}

// Makes the address the start of a binding, if it is inside one.
void AddressSpace::split(uint64_t address) {
  auto after = bindings.lower_bound(address);
  if (after == bindings.begin()) return;
  auto &[start, head] = *std::prev(after);
  uint64_t kept = address - start;
  if (kept >= head.size) return;
  bindings[address] = {head.size - kept, head.bytes + kept, head.owner};
  head.size = kept;
}

void AddressSpace::bind(uint64_t address, uint64_t size, char *bytes, std::shared_ptr<Buffer> owner) {
  std::lock_guard lock(mutex);
  split(address), split(address + size);
  bindings.erase(bindings.lower_bound(address), bindings.lower_bound(address + size));
  if (bytes) bindings[address] = {size, bytes, std::move(owner)};
}

void AddressSpace::unbind(uint64_t address, uint64_t size) { bind(address, size, nullptr, nullptr); }

std::span<char> AddressSpace::find(uint64_t address) {
  address &= MASK;
  std::lock_guard lock(mutex);
  auto after = bindings.upper_bound(address);
  if (after == bindings.begin()) throw PageFault{address};
  auto &[start, binding] = *std::prev(after);
  if (address - start >= binding.size) throw PageFault{address};
  return {binding.bytes + (address - start), binding.size - (address - start)};
}

template <class F> void AddressSpace::each_piece(uint64_t address, uint64_t size, F visit) {
  for (uint64_t done = 0; done < size;) {
    std::span<char> piece = find(address + done);
    uint64_t length = std::min(piece.size(), size - done);
    visit(piece.data(), done, length);
    done += length;
  }
}

void AddressSpace::read(uint64_t address, void *to, uint64_t size) {
  each_piece(address, size, [&](char *piece, uint64_t at, uint64_t n) { memcpy(static_cast<char *>(to) + at, piece, n); });
}

void AddressSpace::write(uint64_t address, const void *from, uint64_t size) {
  each_piece(address, size, [&](char *piece, uint64_t at, uint64_t n) { memmove(piece, static_cast<const char *>(from) + at, n); });
}

void AddressSpace::copy(uint64_t to, uint64_t from, uint64_t size) {
  each_piece(from, size, [&](char *piece, uint64_t at, uint64_t n) { write(to + at, piece, n); });
}

void AddressSpace::fill(uint64_t to, uint64_t size, const void *pattern, uint64_t pattern_size) {
  each_piece(to, size, [&](char *piece, uint64_t at, uint64_t n) {
    uint64_t done = std::min(n, pattern_size);
    for (uint64_t i = 0; i < done; i++) piece[i] = static_cast<const char *>(pattern)[(at + i) % pattern_size];
    for (; done < n; done *= 2) memcpy(piece + done, piece, std::min(done, n - done));
  });
}

}  // namespace card
