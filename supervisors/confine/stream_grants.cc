#include "stream_grants.h"

#include <fcntl.h>
#include <unistd.h>

#include "paths.h"

namespace confine {

void grantStream(FilePolicy& files, int fd) {
  struct stat status{};
  auto path = linkText("/proc/self/fd/" + std::to_string(fd));
  const int flags = ::fcntl(fd, F_GETFL);
  if (!path || !path->starts_with('/') || ::fstat(fd, &status) != 0 || S_ISDIR(status.st_mode) ||
      (flags & O_PATH) != 0) {
    return;
  }
  const int mode = flags & O_ACCMODE;
  files.grantDescriptor(fd, *path, status,
                        (mode != O_WRONLY ? kMayRead : 0) | (mode != O_RDONLY ? kMayWrite : 0));
  // A command that was given no terminal has no business with the keyboard.
  if (S_ISCHR(status.st_mode) && ::isatty(fd) != 0) {
    files.grant("/dev/tty", kMayRead | kMayWrite);
  }
}

// The monitor's own descriptors are all closed at an exec.
bool isInherited(int fd) { return ::fcntl(fd, F_GETFD) == 0; }

}  // namespace confine
