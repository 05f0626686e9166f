#include "queries.hpp"

#include <emmintrin.h>

#include <cerrno>
#include <cstring>
#include <random>
#include <vector>

#include "memory.hpp"

namespace card {
namespace {

constexpr uint64_t DEVICE = 0x0bd5, REVISION = 0x2f, TILE_MEMORY = 64ull << 30;
constexpr uint32_t SLICES = 8, CORES = 64, UNITS_PER_CORE = 8, COPY_ENGINES = 9;

struct Answer {
  std::vector<char> bytes;
  template <class T> void add(const T &value) {
    auto *first = reinterpret_cast<const char *>(&value);
    bytes.insert(bytes.end(), first, first + sizeof value);
  }
  void add_count(uint64_t count) { add(count); }  // 32 bits and padding
};

void configuration(Answer &answer) {
  answer.add_count(5);
  for (uint64_t value : {DEVICE | REVISION << 16, uint64_t(DRM_XE_QUERY_CONFIG_FLAG_HAS_VRAM), 64ul << 10 /* alignment */,
                         uint64_t(AddressSpace::BITS), 2ul /* highest priority */})
    answer.add(value);
}

void engines(Answer &answer) {
  answer.add_count(settings().tiles * (settings().compute_engines + COPY_ENGINES));
  auto add = [&](uint16_t tile, uint16_t kind, uint16_t count) {
    for (uint16_t i = 0; i < count; i++) answer.add(drm_xe_engine{{kind, i, tile, 0}, {}});
  };
  for (uint16_t tile = 0; tile < settings().tiles; tile++) {
    add(tile, DRM_XE_ENGINE_CLASS_COPY, COPY_ENGINES);
    add(tile, DRM_XE_ENGINE_CLASS_COMPUTE, settings().compute_engines);
  }
}

// Region 0 is the host's memory, and region 1 + n that of tile n.
void regions(Answer &answer) {
  answer.add_count(1 + settings().tiles);
  for (uint16_t i = 0; i <= settings().tiles; i++) {
    drm_xe_mem_region region{};
    region.mem_class = i ? DRM_XE_MEM_REGION_CLASS_VRAM : DRM_XE_MEM_REGION_CLASS_SYSMEM;
    region.instance = i;
    region.min_page_size = i ? 64 << 10 : 4 << 10;
    region.total_size = TILE_MEMORY;
    region.cpu_visible_size = i ? TILE_MEMORY : 0;
    answer.add(region);
  }
}

void tiles(Answer &answer) {
  answer.add_count(settings().tiles);
  for (uint16_t tile = 0; tile < settings().tiles; tile++) {
    drm_xe_gt gt{};
    gt.type = DRM_XE_QUERY_GT_TYPE_MAIN;
    gt.tile_id = gt.gt_id = tile;
    gt.reference_clock = Clock::HZ;
    gt.near_mem_regions = 2 << tile;
    gt.far_mem_regions = ((2 << settings().tiles) - 1) ^ gt.near_mem_regions;
    answer.add(gt);
  }
}

void topology(Answer &answer) {
  auto add = [&](uint16_t tile, uint16_t type, uint64_t mask) { answer.add(tile), answer.add(type), answer.add(uint32_t(8)), answer.add(mask); };
  for (uint16_t tile = 0; tile < settings().tiles; tile++) {
    add(tile, DRM_XE_TOPO_DSS_GEOMETRY, 0);
    add(tile, DRM_XE_TOPO_DSS_COMPUTE, ~0ull >> (64 - CORES));
    add(tile, DRM_XE_TOPO_SIMD16_EU_PER_DSS, (1 << UNITS_PER_CORE) - 1);
  }
}

// The firmware's table: a key, a length of 1 and a value for each fact.
void firmware_table(Answer &answer) {
  constexpr uint32_t FACTS[][2] = {
      {1, SLICES}, {2, CORES}, {3, UNITS_PER_CORE}, {10, 32} /* memory channels */, {11, 3} /* HBM2e */,
      {15, 8} /* threads of a unit */, {24, 4} /* compute engines */, {62, 64} /* MiB of saved context */,
      {64, 3072} /* KiB of an L3 bank */, {65, 128} /* KiB of local memory */};
  for (auto [key, value] : FACTS) answer.add(key), answer.add(uint32_t(1)), answer.add(value);
}

int cycles(drm_xe_device_query &request, const Clock &clock) {
  if (!request.size) return request.size = sizeof(drm_xe_query_engine_cycles), 0;
  auto &answer = *reinterpret_cast<drm_xe_query_engine_cycles *>(request.data);
  if (answer.clockid != CLOCK_MONOTONIC_RAW) return EINVAL;
  answer.width = Clock::BITS;
  answer.cpu_timestamp = now_ns();
  // A slow query reads the counter at some moment between the host's time and its return.
  thread_local std::minstd_rand dice;
  uint64_t latency = answer.cpu_delta = settings().clock_query_ns;
  answer.engine_cycles = clock.ticks(answer.cpu_timestamp + dice() % (latency + 1));
  while (now_ns() < answer.cpu_timestamp + latency) _mm_pause();
  return 0;
}

}  // namespace

int query(drm_xe_device_query &request, const Clock &clock) {
  Answer answer;
  switch (request.query) {
    case DRM_XE_DEVICE_QUERY_CONFIG: configuration(answer); break;
    case DRM_XE_DEVICE_QUERY_ENGINES: engines(answer); break;
    case DRM_XE_DEVICE_QUERY_MEM_REGIONS: regions(answer); break;
    case DRM_XE_DEVICE_QUERY_GT_LIST: tiles(answer); break;
    case DRM_XE_DEVICE_QUERY_GT_TOPOLOGY: topology(answer); break;
    case DRM_XE_DEVICE_QUERY_HWCONFIG: firmware_table(answer); break;
    case DRM_XE_DEVICE_QUERY_ENGINE_CYCLES: return cycles(request, clock);
    default: return EINVAL;
  }
  if (!request.size) return request.size = answer.bytes.size(), 0;
  if (request.size != answer.bytes.size()) return EINVAL;
  memcpy(reinterpret_cast<void *>(request.data), answer.bytes.data(), request.size);
  return 0;
}

}  // namespace card
