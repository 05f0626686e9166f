// The CARD_* variables, read once. doc/internals/card.md describes them.
#pragma once
#include <cstdint>
#include <string>

namespace card {

struct Settings {
  unsigned cards, tiles, compute_engines;
  uint64_t kernel_ns, wrap_in_ns, stall_ns, jitter_ns, clock_query_ns;
  double drift_ppm;
  bool early_start, log;
  std::string truth, shared;
};
const Settings &settings();

// One line on stderr, for what the card cannot do or what would be a fault on hardware.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace card
