// The card's own log of what ran when, in the format of the soft device's log.
#pragma once
#include <cstdint>
#include <string>

namespace card {

struct Truth {
  const char *kind;
  std::string name;
  uint64_t bytes = 0;
  // If two tiles share a kernel, each logs its part, with the address of their common command.
  uint64_t shared_command = 0;
  uint32_t tile = 0;
};

// The row is in the file on return, so it survives whatever the program does on seeing the work end.
void record(const Truth &what, uint32_t queue, uint64_t start, uint64_t end);

}  // namespace card
