#include "settings.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace card {

static const char *text(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

static double number(const char *name, double fallback) { return *text(name) ? atof(text(name)) : fallback; }

const Settings &settings() {
  // Nothing global is ever destroyed: the driver calls in from its exit handlers.
  static const Settings &all = *new Settings{
      .cards = unsigned(std::clamp(number("CARD_COUNT", 1), 1., 8.)),
      .tiles = unsigned(std::clamp(number("CARD_TILES", 1), 1., 2.)),
      .compute_engines = unsigned(std::clamp(number("CARD_COMPUTE_ENGINES", 1), 1., 4.)),
      .kernel_ns = uint64_t(number("CARD_KERNEL_US", 5) * 1e3),
      .wrap_in_ns = uint64_t(number("CARD_WRAP_IN_MS", 200'000) * 1e6),
      .stall_ns = uint64_t(number("CARD_STALL_MS", 1e9) * 1e6),
      .jitter_ns = uint64_t(number("CARD_JITTER_US", 0) * 1e3),
      .clock_query_ns = uint64_t(number("CARD_CLOCK_QUERY_US", 0) * 1e3),
      .drift_ppm = number("CARD_DRIFT_PPM", 0),
      .early_start = number("CARD_EARLY_START", 0) != 0,
      .log = number("CARD_LOG", 0) != 0,
      .truth = text("CARD_TRUTH"),
      .shared = text("CARD_SHARED"),
  };
  return all;
}

void complain(const char *format, ...) {
  char line[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  fprintf(stderr, "card: %s\n", line);
}

}  // namespace card
