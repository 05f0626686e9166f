// Host time, and the timestamp counter of a card as a function of it.
#pragma once
#include <cstdint>
#include <ctime>

#include "settings.hpp"

namespace card {

inline uint64_t now_ns() {
  timespec t;
  clock_gettime(CLOCK_MONOTONIC_RAW, &t);
  return t.tv_sec * 1'000'000'000ull + t.tv_nsec;
}

class Clock {
 public:
  static constexpr uint32_t HZ = 12'500'000, BITS = 36;

  // The whole counter, and so also its low 32 bits, wraps CARD_WRAP_IN_MS after the origin.
  // Each further card is a second behind the one before.
  Clock(unsigned index, uint64_t origin) : origin(origin), first(-elapsed(settings().wrap_in_ns) - uint64_t(index) * HZ) {}

  uint64_t ticks(uint64_t ns) const { return (first + elapsed(ns - origin)) & ((1ull << BITS) - 1); }

 private:
  static uint64_t elapsed(uint64_t ns) { return uint64_t(ns * (HZ / 1e9) * (1 + settings().drift_ppm / 1e6)); }
  uint64_t origin, first;
};

}  // namespace card
