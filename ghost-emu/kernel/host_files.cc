#include "ghost-emu/kernel/host_files.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {

std::string descriptorTarget(int fd) {
  std::array<char, PATH_MAX> target{};
  const std::string link = "/proc/thread-self/fd/" + std::to_string(fd);
  return ::readlink(link.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : "";
}

void refuseMemoryFile(int fd) {
  struct statfs system{};
  struct stat status{};
  if ((::fstatfs(fd, &system) == 0 && system.f_type != PROC_SUPER_MAGIC) ||
      ::fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || (status.st_mode & S_IROTH) != 0) {
    return;
  }
  const std::string target = descriptorTarget(fd);
  if (target.empty() || target.ends_with("/mem") || target.ends_with("/kcore")) {
    throw CallError{EACCES};
  }
}

// The descriptor may have been inherited or received, or be one that another thread's open has
// yet to refuse. The emulator's memory lies far above 4 GiB.
std::int64_t checkedOffset(int fd, std::int64_t offset) {
  if (offset > UINT32_MAX) {
    refuseMemoryFile(fd);
  }
  return offset;
}

std::int64_t closeIfMemoryFile(std::int64_t result) try {
  if (result >= 0) {
    refuseMemoryFile(static_cast<int>(result));
  }
  return result;
} catch (const CallError& error) {
  ::close(static_cast<int>(result));
  return -error.code;
}

}  // namespace chaperone::ghost
