// What a launch does. A program's kernel only takes time; the driver's built-in ones are done on the host.
#pragma once
#include <vector>

#include "memory.hpp"
#include "work.hpp"

namespace card {

struct Launch {
  uint64_t instructions;      // their address
  std::vector<char> payload;  // the arguments, among other things
  uint64_t first_group[3], end_group[3];  // this tile's share
  uint64_t shared_command;                // its address, if two tiles run it; else 0
  uint32_t tile;                          // which of those two this is
};

Work run_kernel(const Launch &launch, AddressSpace &space);

}  // namespace card
