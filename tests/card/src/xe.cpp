#include "xe.hpp"

#include <cerrno>
#include <cstring>

#include "engines.hpp"
#include "queries.hpp"

namespace card {
namespace {

uint32_t new_id() {
  static std::atomic<uint32_t> last;
  return ++last;
}

template <class T> std::shared_ptr<T> lookup(const std::map<uint32_t, std::shared_ptr<T>> &table, uint32_t id) {
  auto found = table.find(id);
  return found == table.end() ? nullptr : found->second;
}

template <class T> std::span<const T> array_at(uint64_t address, size_t count) { return {reinterpret_cast<const T *>(address), count}; }

int version(drm_version &v) {
  if (v.name) strncpy(v.name, "xe", v.name_len);
  v.version_major = v.version_minor = 1;
  v.name_len = 2;
  v.version_patchlevel = v.date_len = v.desc_len = 0;
  return 0;
}

}  // namespace

int Card::control(unsigned long request, void *argument) {
  if (request == DRM_IOCTL_XE_WAIT_USER_FENCE) return wait(*static_cast<drm_xe_wait_user_fence *>(argument));
  if (request == DRM_IOCTL_XE_DEVICE_QUERY) return query(*static_cast<drm_xe_device_query *>(argument), clock);
  std::lock_guard lock(mutex);
  return locked_control(request, argument);
}

int Card::locked_control(unsigned long request, void *argument) {
  switch (request) {
    case DRM_IOCTL_VERSION: return version(*static_cast<drm_version *>(argument));
    case DRM_IOCTL_XE_GEM_CREATE: return create_buffer(*static_cast<drm_xe_gem_create *>(argument));
    case DRM_IOCTL_XE_GEM_MMAP_OFFSET: return buffer_offset(*static_cast<drm_xe_gem_mmap_offset *>(argument));
    case DRM_IOCTL_GEM_CLOSE: return buffers.erase(static_cast<drm_gem_close *>(argument)->handle) ? 0 : EINVAL;
    case DRM_IOCTL_PRIME_HANDLE_TO_FD: return export_buffer(*static_cast<drm_prime_handle *>(argument));
    case DRM_IOCTL_PRIME_FD_TO_HANDLE: return import_buffer(*static_cast<drm_prime_handle *>(argument));
    case DRM_IOCTL_XE_VM_CREATE:
      spaces[static_cast<drm_xe_vm_create *>(argument)->vm_id = new_id()] = std::make_shared<AddressSpace>();
      return 0;
    case DRM_IOCTL_XE_VM_DESTROY: return spaces.erase(static_cast<drm_xe_vm_destroy *>(argument)->vm_id) ? 0 : ENOENT;
    case DRM_IOCTL_XE_VM_BIND: return bind(*static_cast<drm_xe_vm_bind *>(argument));
    case DRM_IOCTL_XE_EXEC_QUEUE_CREATE: return create_queue(*static_cast<drm_xe_exec_queue_create *>(argument));
    case DRM_IOCTL_XE_EXEC_QUEUE_DESTROY: {
      auto queue = queues.extract(static_cast<drm_xe_exec_queue_destroy *>(argument)->exec_queue_id);
      return queue ? (queue.mapped()->stop(), 0) : ENOENT;
    }
    case DRM_IOCTL_XE_EXEC_QUEUE_GET_PROPERTY: {  // the only property is the ban
      auto &property = *static_cast<drm_xe_exec_queue_get_property *>(argument);
      auto queue = lookup(queues, property.exec_queue_id);
      return queue ? (property.value = queue->stopped(), 0) : ENOENT;
    }
    case DRM_IOCTL_XE_EXEC: return execute(*static_cast<drm_xe_exec *>(argument));
  }
  if (settings().log) complain("ioctl %#lx is not modelled", request);
  return EINVAL;
}

int Card::create_buffer(drm_xe_gem_create &create) {
  auto buffer = memory.allocate(create.size);
  if (!buffer) return ENOMEM;
  buffers[create.handle = new_id()] = buffer;
  return 0;
}

int Card::buffer_offset(drm_xe_gem_mmap_offset &map) {
  // A flag asks for the page that serves as a PCI barrier, whose content means nothing.
  auto buffer = map.flags ? memory.allocate(1) : lookup(buffers, map.handle);
  if (!buffer) return ENOENT;
  map.offset = buffer->offset;
  return 0;
}

int Card::export_buffer(drm_prime_handle &prime) {
  auto buffer = lookup(buffers, prime.handle);
  if (!buffer) return ENOENT;
  prime.fd = memory.export_buffer(*buffer);
  return prime.fd < 0 ? EMFILE : 0;
}

// As in the kernel, a buffer that the process has already keeps its handle.
int Card::import_buffer(drm_prime_handle &prime) {
  auto buffer = memory.import_buffer(prime.fd);
  if (!buffer) return EINVAL;
  for (auto &[handle, own] : buffers)
    if (own->offset == buffer->offset) return prime.handle = handle, 0;
  buffers[prime.handle = new_id()] = buffer;
  return 0;
}

int Card::bind(const drm_xe_vm_bind &request) {
  auto space = lookup(spaces, request.vm_id);
  if (!space) return ENOENT;
  uint64_t list = request.num_binds == 1 ? uint64_t(&request.bind) : request.vector_of_binds;
  for (const auto &op : array_at<drm_xe_vm_bind_op>(list, request.num_binds)) {
    if (settings().log) complain("space %u: operation %u on %#llx + %#llx, buffer %u", request.vm_id, op.op, op.addr, op.range, op.obj);
    switch (op.op) {
      case DRM_XE_VM_BIND_OP_MAP: {
        auto buffer = lookup(buffers, op.obj);
        if (!buffer || op.obj_offset + op.range > buffer->size) return EINVAL;
        space->bind(op.addr, op.range, buffer->bytes + op.obj_offset, buffer);
        break;
      }
      case DRM_XE_VM_BIND_OP_MAP_USERPTR: space->bind(op.addr, op.range, reinterpret_cast<char *>(op.userptr), nullptr); break;
      case DRM_XE_VM_BIND_OP_UNMAP: space->unbind(op.addr, op.range); break;
      case DRM_XE_VM_BIND_OP_PREFETCH: break;
      default: return EINVAL;
    }
  }
  // The fences of a bind are at host addresses, and those of a batch at the card's.
  for (const auto &sync : array_at<drm_xe_sync>(request.syncs, request.num_syncs))
    if (sync.type == DRM_XE_SYNC_TYPE_USER_FENCE) std::atomic_ref(*reinterpret_cast<uint64_t *>(sync.addr)) = sync.timeline_value;
  return 0;
}

int Card::create_queue(drm_xe_exec_queue_create &create) {
  auto space = lookup(spaces, create.vm_id);
  if (!space || create.width != 1) return EINVAL;
  uint32_t id = create.exec_queue_id = new_id();
  const auto &engine = array_at<drm_xe_engine_class_instance>(create.instances, 1)[0];
  if (settings().log) complain("queue %u is on tile %u, class %u, engine %u", id, engine.gt_id, engine.engine_class, engine.engine_instance);
  attach(queues[id] = std::make_shared<Streamer>(id, clock, space));
  return 0;
}

int Card::execute(const drm_xe_exec &exec) {
  auto queue = lookup(queues, exec.exec_queue_id);
  if (!queue) return ENOENT;
  if (queue->stopped()) return ECANCELED;
  Batch batch{exec.address, {}};
  for (const auto &sync : array_at<drm_xe_sync>(exec.syncs, exec.num_syncs)) {
    if (sync.type != DRM_XE_SYNC_TYPE_USER_FENCE) return EINVAL;
    if (sync.addr) batch.fences.push_back({sync.addr, sync.timeline_value});
  }
  queue->submit(std::move(batch));
  wake_engines();
  return 0;
}

int Card::wait(drm_xe_wait_user_fence &fence) {
  std::unique_lock lock(mutex);
  auto queue = lookup(queues, fence.exec_queue_id);
  lock.unlock();
  if (fence.op > DRM_XE_UFENCE_WAIT_OP_LTE) return EINVAL;
  for (uint64_t start = now_ns();;) {
    uint64_t seen = std::atomic_ref(*reinterpret_cast<uint64_t *>(fence.addr)) & fence.mask, wanted = fence.value & fence.mask;
    bool outcomes[] = {seen == wanted, seen != wanted, seen > wanted, seen >= wanted, seen < wanted, seen <= wanted};
    if (outcomes[fence.op]) return 0;
    if (queue && queue->stopped()) return EIO;
    if (fence.timeout >= 0 && now_ns() - start >= uint64_t(fence.timeout)) return ETIME;
    timespec pause{0, 20'000};
    nanosleep(&pause, nullptr);
  }
}

}  // namespace card
