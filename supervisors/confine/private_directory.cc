#include "private_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

#include "chaperone/errors.h"
#include "commands_rights.h"
#include "file_trees.h"
#include "kept_homes.h"
#include "paths.h"

namespace confine {
namespace {

constexpr std::string_view kNamePattern = "chaperone-run.XXXXXX";
constexpr std::array kScratchDirectories{PrivateDirectory::kTemporary, PrivateDirectory::kDevShm,
                                         ".cache"};

// A program's own settings are small dot files that it has made, outside these places.
constexpr std::uint64_t kLargestSettings = std::uint64_t{1} << 20;
constexpr std::array kDataDirectories{".local/share", ".local/bin", ".local/lib",
                                      ".ssh",         ".gnupg",     PrivateDirectory::kSlashTmp};

bool isStillAt(int fd, const std::string& path) {
  struct stat own{};
  const auto named = entryStatusOf(path);
  return named && ::fstat(fd, &own) == 0 && named->st_dev == own.st_dev &&
         named->st_ino == own.st_ino;
}

bool isBefore(const statx_timestamp& one, const statx_timestamp& other) {
  return std::tie(one.tv_sec, one.tv_nsec) < std::tie(other.tv_sec, other.tv_nsec);
}

// A move from another file system makes a new file, with the old one's times.
bool isOlderThanRun(const struct statx& file, const statx_timestamp& start) {
  return ((file.stx_mask & STATX_BTIME) != 0 && isBefore(file.stx_btime, start)) ||
         (S_ISREG(file.stx_mode) && isBefore(file.stx_mtime, start));
}

bool holdsOldFile(const std::string& directory, const statx_timestamp& start) {
  bool holds = false;
  ::chmod(directory.c_str(), S_IRWXU);
  visitTree(directory, [&](const std::string& name, const struct statx& file) {
    holds = isOlderThanRun(file, start);
    if (!holds && S_ISDIR(file.stx_mode)) {
      std::ignore =
          ::fchmodat(AT_FDCWD, joinPath(directory, name).c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW);
    }
    return !holds;
  });
  return holds;
}

struct Remains {
  bool isEmpty = true;
  std::uint64_t size = 0;
  std::string example;  // of what is more than a program's own settings
};

Remains survey(const std::string& home, const statx_timestamp& start) {
  Remains remains;
  std::string last = ".";
  const bool isWhole = visitTree(home, [&](const std::string& name, const struct statx& file) {
    last = name;
    if (!S_ISREG(file.stx_mode) && !S_ISLNK(file.stx_mode)) {
      return true;
    }
    remains.isEmpty = false;
    remains.size += std::min<std::uint64_t>(file.stx_size, UINT64_MAX - remains.size);
    const bool isSetting =
        name.starts_with('.') && remains.size <= kLargestSettings && !isOlderThanRun(file, start) &&
        std::ranges::none_of(kDataDirectories,
                             [&](const char* place) { return isWithin(name, place); });
    if (!isSetting && remains.example.empty()) {
      remains.example = name;
    }
    return true;
  });
  if (!isWhole) {
    remains.isEmpty = false;
    remains.example = remains.example.empty() ? last.substr(0, last.find('/')) : remains.example;
  }
  return remains;
}

[[noreturn]] void failToMake(int cause) {
  throw chaperone::Error("cannot make a private directory in TMPDIR or /tmp: " +
                         std::string(std::strerror(cause)));
}

std::string makeDirectory() {
  const char* preferred = std::getenv("TMPDIR");
  for (const char* parent : {preferred != nullptr ? preferred : "", "/tmp"}) {
    if (const auto real = realPath(parent)) {
      if (std::string path = joinPath(*real, std::string(kNamePattern));
          ::mkdtemp(path.data()) != nullptr) {
        return path;
      }
    }
  }
  failToMake(errno);
}

}  // namespace

std::string privateDirectoryAround(std::string path) {
  for (; path.starts_with('/') && path != "/"; path = parentOf(path)) {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    if (name.size() == kNamePattern.size() &&
        name.starts_with(kNamePattern.substr(0, kNamePattern.find('X')))) {
      return path;
    }
  }
  return {};
}

PrivateDirectory::PrivateDirectory() : path_(makeDirectory()) {
  ::chmod(path_.c_str(), S_IRWXU);  // whatever the umask
  fd_ = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd_ < 0 || ::mkdirat(fd_, kTemporary, S_IRWXU) != 0) {
    const int cause = errno;
    ::close(fd_);
    ::rmdir(path_.c_str());
    failToMake(cause);
  }
  struct statx own{};
  ::statx(fd_, "", AT_EMPTY_PATH, STATX_MTIME, &own);
  start_ = own.stx_mtime;
}

PrivateDirectory::~PrivateDirectory() { std::ignore = close(); }

void PrivateDirectory::makeInner(const char* name) const { ::mkdirat(fd_, name, S_IRWXU); }

void PrivateDirectory::noteOwnEntry(std::string name) {
  const int fd = ::openat(fd_, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC);
  ownEntries_.push_back({std::move(name), fd});
}

std::string PrivateDirectory::addOwnFile(const std::string& name, const std::string& text,
                                         mode_t mode) {
  const int fd = ::openat(fd_, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  const bool isWritten =
      fd >= 0 && std::cmp_equal(::write(fd, text.data(), text.size()), text.size());
  const std::string cause = std::strerror(errno);
  ::close(fd);
  if (!isWritten) {
    throw chaperone::Error("cannot write " + joinPath(path_, name) + ": " + cause);
  }
  noteOwnEntry(name);
  return joinPath(path_, name);
}

std::string PrivateDirectory::close() {
  if (fd_ < 0) {
    return {};
  }
  const CommandsRights rights;
  // Under any other name, it is part of what the command was allowed to write.
  const std::string news = isStillAt(fd_, path_) ? clearAway() : "";
  for (const OwnEntry& entry : ownEntries_) {
    ::close(entry.fd);
  }
  ::close(std::exchange(fd_, -1));
  removeOldHomes();
  return news;
}

std::string PrivateDirectory::clearAway() {
  ::fchmod(fd_, S_IRWXU);
  for (const OwnEntry& entry : ownEntries_) {
    // The command may have put a link in place of a directory on the way.
    const std::string path = joinPath(path_, entry.name);
    if (isStillAt(entry.fd, path) && realPath(parentOf(path)) == parentOf(path)) {
      std::ignore = std::remove(path.c_str());
    }
  }
  ::unlinkat(fd_, kTemporary, AT_REMOVEDIR);
  if (::rmdir(path_.c_str()) == 0) {
    return {};
  }

  for (const char* name : kScratchDirectories) {
    const std::string scratch = joinPath(path_, name);
    const auto status = entryStatusOf(scratch);
    if (status && S_ISDIR(status->st_mode) && !(mayGetOldFiles_ && holdsOldFile(scratch, start_))) {
      removeTree(scratch);
    }
  }
  const Remains remains = survey(path_, start_);
  if (remains.isEmpty) {
    return removeTree(path_) ? "" : "cannot remove all of " + path_;
  }
  const auto place = keepHome(path_, remains.size);
  if (remains.example.empty()) {
    return "";
  }
  if (isWithin(remains.example, kSlashTmp) && remains.example != kSlashTmp) {
    return "the command left '/tmp" + remains.example.substr(std::strlen(kSlashTmp)) +
           "' in its private /tmp, which " +
           (place ? "is kept for a week in " + *place : "stays in " + path_) + '/' + kSlashTmp +
           "; --write lets it make the real file";
  }
  return "the command left '" + remains.example + "' in its private home, which " +
         (place ? "is kept for a week in " + *place : "stays in " + path_) +
         "; --home DIR gives it a lasting one";
}

}  // namespace confine
