#include "private_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "chaperone/errors.h"
#include "paths.h"

namespace confine {
namespace {

std::vector<std::string> entriesIn(int directory) {
  return entriesOf("/proc/self/fd/" + std::to_string(directory));
}

// Removes a file or an empty directory. Any other directory is made ready to be emptied.
bool removeEntry(int directory, const std::string& name) {
  if (::unlinkat(directory, name.c_str(), 0) == 0 ||
      ::unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0) {
    return true;
  }
  ::fchmodat(directory, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
  return false;
}

// Deeper directories are moved up to the top, so no nesting can exhaust paths or descriptors.
void empty(int top) {
  ::fchmod(top, S_IRWXU);
  std::vector<std::string> pending = entriesIn(top);
  for (std::size_t moved = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const int directory =
        removeEntry(top, name)
            ? -1
            : ::openat(top, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) {
      continue;
    }
    for (const std::string& inner : entriesIn(directory)) {
      if (removeEntry(directory, inner)) {
        continue;
      }
      std::string spare;
      do {
        spare = std::to_string(++moved);
      } while (::faccessat(top, spare.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) == 0);
      if (::renameat(directory, inner.c_str(), top, spare.c_str()) == 0) {
        pending.push_back(spare);
      }
    }
    ::close(directory);
    ::unlinkat(top, name.c_str(), AT_REMOVEDIR);
  }
}

[[noreturn]] void failToMake(int cause) {
  throw chaperone::Error("cannot make a private directory in TMPDIR or /tmp: " +
                         std::string(std::strerror(cause)));
}

std::string makeDirectory() {
  const char* preferred = std::getenv("TMPDIR");
  for (const char* parent : {preferred != nullptr ? preferred : "", "/tmp"}) {
    if (const auto real = realPath(parent)) {
      if (std::string path = joinPath(*real, "chaperone-XXXXXX");
          ::mkdtemp(path.data()) != nullptr) {
        return path;
      }
    }
  }
  failToMake(errno);
}

}  // namespace

PrivateDirectory::PrivateDirectory() : path_(makeDirectory()) {
  ::chmod(path_.c_str(), S_IRWXU);  // whatever the umask
  fd_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd_ < 0 || ::mkdirat(fd_, "tmp", S_IRWXU) != 0) {
    const int cause = errno;
    ::close(fd_);
    ::rmdir(path_.c_str());
    failToMake(cause);
  }
}

std::vector<std::string> PrivateDirectory::visibleEntries() const {
  std::vector<std::string> names = entriesIn(fd_);
  std::erase_if(names, [](const std::string& name) { return name[0] == '.' || name == "tmp"; });
  std::ranges::sort(names);
  return names;
}

bool PrivateDirectory::remove() {
  if (fd_ < 0) {
    return true;
  }
  ::unlinkat(fd_, "tmp", AT_REMOVEDIR);  // which takes no spare descriptor
  empty(fd_);
  ::close(std::exchange(fd_, -1));
  return ::rmdir(path_.c_str()) == 0 || errno == ENOENT;
}

}  // namespace confine
