#include "truth.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "settings.hpp"

namespace card {

static int create() {
  std::string path = settings().truth;
  if (path.empty()) return -1;
  int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  if (fd < 0) complain("cannot write %s", path.c_str());
  return fd;
}

void record(const Truth &what, uint32_t queue, uint64_t start, uint64_t end) {
  static const int fd = create();
  if (fd < 0) return;
  dprintf(fd,
          R"({"pid":%d,"device":%u,"queue":%u,"kind":"%s","name":"%s","bytes":%lu,"start":%lu,"end":%lu,"shared_command":%lu})" "\n",
          getpid(), what.tile, queue, what.kind, what.name.c_str(), what.bytes, start, end, what.shared_command);
}

}  // namespace card
