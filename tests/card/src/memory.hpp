// A card's memory and its address spaces.
#pragma once
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>

namespace card {

// A stretch of the card's memory. Its pages are freed once no handle or binding names it,
// unless another process may have it too.
struct Buffer {
  char *bytes;
  uint64_t offset, size;
  bool shared = false;
  ~Buffer();
};

// One sparse file holds all buffers. Descriptors of the render node are duplicates of it, so the
// driver's mmap of a buffer's offset needs no help from us. Offsets are never used twice.
// Processes that name the same file in CARD_SHARED have one card between them.
class Memory {
 public:
  explicit Memory(unsigned card);
  // The host's time when the first process opened the card.
  uint64_t origin() const { return header->origin; }
  int open_again() const;
  std::shared_ptr<Buffer> allocate(uint64_t size);  // null if the file is used up

  // Stands in for a dma-buf: a file of the buffer's size that says where the buffer is. Gives -1 on failure.
  int export_buffer(Buffer &) const;
  std::shared_ptr<Buffer> import_buffer(int descriptor) const;  // null unless it is of this card

 private:
  struct Header {
    std::atomic<uint64_t> origin, used;
  };
  int fd;
  char *base;
  Header *header;  // at the start of the file
};

struct PageFault {
  uint64_t address;
};

// Reads and writes throw PageFault where nothing is bound.
class AddressSpace {
 public:
  static constexpr unsigned BITS = 57;
  static constexpr uint64_t MASK = (1ull << BITS) - 1;

  void bind(uint64_t address, uint64_t size, char *bytes, std::shared_ptr<Buffer> owner);
  void unbind(uint64_t address, uint64_t size);

  // From the address to the end of its binding.
  std::span<char> find(uint64_t address);
  void read(uint64_t address, void *to, uint64_t size);
  void write(uint64_t address, const void *from, uint64_t size);
  void copy(uint64_t to, uint64_t from, uint64_t size);
  void fill(uint64_t to, uint64_t size, const void *pattern, uint64_t pattern_size);

  // For aligned words, which the host may be polling.
  template <class T> T *word(uint64_t address) { return reinterpret_cast<T *>(find(address).data()); }
  template <class T> T load(uint64_t address) { return __atomic_load_n(word<T>(address), __ATOMIC_ACQUIRE); }
  template <class T> void store(uint64_t address, T value) { __atomic_store_n(word<T>(address), value, __ATOMIC_RELEASE); }

 private:
  struct Binding {
    uint64_t size;
    char *bytes;
    std::shared_ptr<Buffer> owner;
  };
  template <class F> void each_piece(uint64_t address, uint64_t size, F visit);
  void split(uint64_t address);

  std::mutex mutex;
  std::map<uint64_t, Binding> bindings;
};

}  // namespace card
