#include "arch/linux/path/path_naming.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <system_error>
#include <utility>
#include <vector>

#include "arch/linux/host/proc_files.h"
#include "chaperone/descriptor.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

[[noreturn]] void cannotName(int code) {
  throw ArgumentError(code, ArgumentError::Blame::Monitor,
                      "cannot name an open file: " + std::generic_category().message(code));
}

std::string ownLink(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

struct stat statusOf(int fd) {
  struct stat status{};
  if (::fstat(fd, &status) != 0) {
    cannotName(errno);
  }
  return status;
}

// A name may really end in the mark, so only the file itself can tell what the mark means.
bool isUnlinked(int fd, const std::string& markedName, int tid) {
  const struct stat file = statusOf(fd);
  if (file.st_nlink == 0) {
    return true;
  }
  int doubt = 0;
  for (const std::string& root : {std::string(), "/proc/" + std::to_string(tid) + "/root"}) {
    struct stat named{};
    if (::lstat((root + markedName).c_str(), &named) == 0) {
      if (named.st_dev == file.st_dev && named.st_ino == file.st_ino) {
        return false;
      }
    } else if (errno != ENOENT && errno != ENOTDIR) {
      doubt = errno;
    }
  }
  // A directory has one name only, so its link count is answer enough.
  if (doubt != 0 && !S_ISDIR(file.st_mode)) {
    cannotName(doubt);
  }
  return doubt == 0;
}

std::string withoutMark(std::string name) {
  name.resize(name.size() - kDeletedMark.size());
  // memfd_create(2) takes any text, slashes included, which must not pass for a path.
  if (name.starts_with("/memfd:")) {
    name.erase(0, 1);
  }
  return name;
}

// Nothing if the name is too long for the kernel to print.
std::optional<std::string> shortName(int fd, int tid, bool* hasLostName = nullptr) {
  const std::string link = ownLink(fd);
  std::optional<std::string> name = readLinkText(AT_FDCWD, link.c_str());
  while (name && name->ends_with(kDeletedMark)) {
    const bool unlinked = isUnlinked(fd, *name, tid);
    // If it was removed since the first reading, the mark that we saw was part of its name.
    std::optional<std::string> again = readLinkText(AT_FDCWD, link.c_str());
    if (again == name) {
      if (hasLostName != nullptr) {
        *hasLostName = unlinked;
      }
      return unlinked ? withoutMark(*name) : *name;
    }
    name = std::move(again);
  }
  if (!name && errno != ENAMETOOLONG) {
    cannotName(errno);
  }
  return name;
}

std::string entryFor(int parent, const MountedFile& child) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(ownLink(parent), error), end; entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename();
    if (identifyFile(parent, name.c_str()) == child) {
      return name;
    }
  }
  cannotName(error ? error.value() : ENAMETOOLONG);
}

// Of any length, and through no link.
Descriptor openLongName(std::string_view name) {
  Descriptor here;
  while (!name.empty()) {
    const std::size_t size = name.size() < PATH_MAX ? name.size() : name.rfind('/', PATH_MAX - 1);
    here = openHandle(here ? here.get() : AT_FDCWD, std::string(name.substr(0, size)).c_str(),
                      O_DIRECTORY, RESOLVE_NO_SYMLINKS);
    if (!here) {
      break;
    }
    name.remove_prefix(std::min(size + 1, name.size()));
  }
  return here;
}

// Climbs, as getcwd(3) does, until the rest is short enough or known. A program that walks a tree
// is near where it last was, so that name is looked up again instead.
std::string longDirectoryName(int fd, int tid) {
  static std::string last;
  const std::string aboveLast = last.substr(0, last.rfind('/'));
  const Descriptor above = openLongName(aboveLast);
  const auto atAboveLast = above ? identifyFile(above.get()) : std::nullopt;
  const auto atLast = above ? identifyFile(above.get(), &last[aboveLast.size() + 1]) : std::nullopt;
  std::vector<std::string> entries;
  std::optional<std::string> head;
  Descriptor ancestor;
  for (int child = fd; !head; child = ancestor.get()) {
    const std::optional<MountedFile> identity = identifyFile(child);
    if (identity && (identity == atLast || identity == atAboveLast)) {
      head = identity == atLast ? last : aboveLast;
      break;
    }
    Descriptor parent(::openat(child, "..", O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!identity || !parent) {
      cannotName(errno);
    }
    entries.push_back(entryFor(parent.get(), *identity));
    head = shortName(parent.get(), tid);
    ancestor = std::move(parent);
  }
  for (const std::string& entry : std::views::reverse(entries)) {
    head->append("/").append(entry);
  }
  return last = std::move(*head);
}

// A file has no "..", but proc_pid_maps(5) prints the name of a mapped one at any length.
std::string longFileName(int fd) {
  const Descriptor file(::open(ownLink(fd).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) {
    cannotName(errno);
  }
  std::ifstream maps("/proc/self/maps");
  void* const mapping = ::mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) {
    cannotName(errno);
  }
  std::string line;
  while (std::getline(maps, line) &&
         std::strtoull(line.c_str(), nullptr, 16) != reinterpret_cast<std::uintptr_t>(mapping)) {
  }
  ::munmap(mapping, 1);

  // The escape for a newline and the mark could each be meant literally.
  const std::size_t start = line.find('/');
  if (!maps || start == std::string::npos || line.find("\\012") != std::string::npos ||
      line.ends_with(kDeletedMark)) {
    cannotName(ENAMETOOLONG);
  }
  return line.substr(start);
}

}  // namespace

std::optional<MountedFile> identifyFile(int directory, const char* name) {
  struct statx status{};
  if (::statx(directory, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT,
              STATX_INO | STATX_MNT_ID, &status) != 0) {
    return std::nullopt;
  }
  return MountedFile{.mount = status.stx_mnt_id,
                     .device = makedev(status.stx_dev_major, status.stx_dev_minor),
                     .inode = status.stx_ino};
}

bool isMounted(int fd, int tid) {
  const std::optional<MountedFile> file = identifyFile(fd);
  const auto isListedFor = [&](int id) {
    return ('\n' + readProcFile(id, "mountinfo")).find('\n' + std::to_string(file->mount) + ' ') !=
           std::string::npos;
  };
  return file && (isListedFor(tid) || isListedFor(::getpid()));
}

Descriptor openHandle(int from, const char* name, std::uint64_t flags, std::uint64_t resolveFlags) {
  open_how how{.flags = O_PATH | O_CLOEXEC | flags, .mode = 0, .resolve = resolveFlags};
  return Descriptor(static_cast<int>(::syscall(SYS_openat2, from, name, &how, sizeof how)));
}

std::optional<std::string> readLinkText(int directory, const char* name) {
  std::array<char, PATH_MAX> text{};
  const ssize_t length = ::readlinkat(directory, name, text.data(), text.size());
  if (length < 0) {
    return std::nullopt;
  }
  if (static_cast<std::size_t>(length) == text.size()) {
    errno = ENAMETOOLONG;
    return std::nullopt;
  }
  return std::string(text.data(), static_cast<std::size_t>(length));
}

std::string nameOpenFile(int fd, int tid, bool* hasLostName) {
  if (std::optional<std::string> name = shortName(fd, tid, hasLostName)) {
    return std::move(*name);
  }
  const mode_t mode = statusOf(fd).st_mode;
  if (S_ISDIR(mode)) {
    return longDirectoryName(fd, tid);
  }
  if (S_ISREG(mode)) {
    return longFileName(fd);
  }
  cannotName(ENAMETOOLONG);
}

}  // namespace chaperone
