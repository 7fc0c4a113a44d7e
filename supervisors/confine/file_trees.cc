#include "file_trees.h"

#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "paths.h"

namespace confine {
namespace {

int openDirectory(int from, const std::string& name, std::uint64_t resolveFlags) {
  open_how how{.flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
               .mode = 0,
               .resolve = resolveFlags | RESOLVE_NO_SYMLINKS};
  return static_cast<int>(::syscall(SYS_openat2, from, name.c_str(), &how, sizeof how));
}

std::vector<std::string> entriesIn(int directory) {
  return entriesOf("/proc/self/fd/" + std::to_string(directory));
}

// Removes a file or an empty directory. Any other directory is made ready to be emptied.
bool removeEntry(int directory, const std::string& name) {
  if (::unlinkat(directory, name.c_str(), 0) == 0 ||
      ::unlinkat(directory, name.c_str(), AT_REMOVEDIR) == 0) {
    return true;
  }
  std::ignore = ::fchmodat(directory, name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
  return false;
}

// Deeper directories are moved up to the top, so no nesting can exhaust paths or descriptors.
void empty(int top) {
  std::vector<std::string> pending = entriesIn(top);
  for (std::size_t moved = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    const int directory = removeEntry(top, name) ? -1 : openDirectory(top, name, RESOLVE_NO_XDEV);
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

bool copyContents(const std::string& from, const std::string& to) {
  const int source = ::open(from.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  const int copy = ::open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  ssize_t count = 0;
  while ((count = ::sendfile(copy, source, nullptr, INT_MAX)) > 0) {
  }
  ::close(source);
  const bool isSafe = copy >= 0 && count == 0 && ::fsync(copy) == 0;
  return ::close(copy) == 0 && isSafe;
}

void copyAttributes(const struct statx& status, const std::string& to) {
  const timespec time{status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec};
  ::utimensat(AT_FDCWD, to.c_str(), std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW);
  if (!S_ISLNK(status.stx_mode)) {
    ::chmod(to.c_str(), status.stx_mode & ACCESSPERMS);
  }
}

}  // namespace

bool visitTree(const std::string& top, const Visitor& visit) {
  bool isWhole = true;
  for (std::vector<std::string> pending{""}; !pending.empty();) {
    const std::string parent = std::move(pending.back());
    pending.pop_back();
    const int directory = openDirectory(AT_FDCWD, joinPath(top, parent), 0);
    errno = 0;
    const std::vector<std::string> names = entriesIn(directory);
    isWhole = isWhole && directory >= 0 && errno == 0;
    ::close(directory);
    for (const std::string& name : names) {
      struct statx status{};
      if (::statx(AT_FDCWD, joinPath(top, parent + name).c_str(), AT_SYMLINK_NOFOLLOW,
                  STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
        isWhole = false;
      } else if (!visit(parent + name, status)) {
        return false;
      } else if (S_ISDIR(status.stx_mode)) {
        pending.push_back(parent + name + "/");
      }
    }
  }
  return isWhole;
}

bool copyTree(const std::string& from, const std::string& into) {
  std::vector<std::pair<std::string, struct statx>> copies;
  const bool isWhole = visitTree(from, [&](const std::string& name, const struct statx& status) {
    const std::string source = joinPath(from, name);
    const std::string& copy = copies.emplace_back(joinPath(into, name), status).first;
    if (S_ISDIR(status.stx_mode)) {
      return ::mkdir(copy.c_str(), S_IRWXU) == 0;
    }
    if (S_ISLNK(status.stx_mode)) {
      return ::symlink(linkText(source).value_or("").c_str(), copy.c_str()) == 0;
    }
    return !S_ISREG(status.stx_mode) || copyContents(source, copy);
  });
  for (const auto& [copy, status] : std::views::reverse(copies)) {
    copyAttributes(status, copy);
  }
  return isWhole;
}

bool removeTree(const std::string& top) {
  if (removeEntry(AT_FDCWD, top)) {
    return true;
  }
  if (const int directory = openDirectory(AT_FDCWD, top, 0); directory >= 0) {
    empty(directory);
    ::close(directory);
  }
  return ::rmdir(top.c_str()) == 0 || errno == ENOENT;
}

}  // namespace confine
