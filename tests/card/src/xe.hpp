// One card as the xe kernel driver presents it: the ioctls of its render node.
#pragma once
#include <drm/xe_drm.h>

#include <map>
#include <mutex>

#include "streamer.hpp"

namespace card {

class Card {
 public:
  explicit Card(unsigned index) : memory(index), clock(index, memory.origin()) {}
  int open() const { return memory.open_again(); }
  // Returns 0 or an errno value.
  int control(unsigned long request, void *argument);

 private:
  int locked_control(unsigned long request, void *argument);
  int create_buffer(drm_xe_gem_create &);
  int buffer_offset(drm_xe_gem_mmap_offset &);
  int export_buffer(drm_prime_handle &);
  int import_buffer(drm_prime_handle &);
  int bind(const drm_xe_vm_bind &);
  int create_queue(drm_xe_exec_queue_create &);
  int execute(const drm_xe_exec &);
  int wait(drm_xe_wait_user_fence &);

  Memory memory;
  const Clock clock;
  std::mutex mutex;
  std::map<uint32_t, std::shared_ptr<Buffer>> buffers;
  std::map<uint32_t, std::shared_ptr<AddressSpace>> spaces;
  std::map<uint32_t, std::shared_ptr<Streamer>> queues;
};

}  // namespace card
