#include "runtime/log/log_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <optional>
#include <system_error>
#include <utility>

#include "chaperone/errors.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

constexpr int kFirstPrivateDescriptor = 3;

// The descriptor that `name` is another name for, as /dev/stdout and /dev/fd/63 are.
std::optional<int> findInherited(const std::string& name) {
  struct stat named{};
  if (::stat(name.c_str(), &named) != 0) {
    return std::nullopt;
  }
  int numbered = -1;
  const std::string_view last = std::string_view(name).substr(name.rfind('/') + 1);
  std::from_chars(last.data(), last.data() + last.size(), numbered);
  for (const int fd : {numbered, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat held{};
    if (::fstat(fd, &held) == 0 && held.st_dev == named.st_dev && held.st_ino == named.st_ino &&
        (::fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY) {
      return fd;
    }
  }
  return std::nullopt;
}

Descriptor checked(int fd, const std::string& name) {
  if (fd < 0) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(fmt::format("cannot open the log file '{}': {}", printable(name), cause));
  }
  return Descriptor(fd);
}

Descriptor duplicate(int fd, const std::string& name) {
  return checked(::fcntl(fd, F_DUPFD_CLOEXEC, kFirstPrivateDescriptor), name);
}

Descriptor openForAppending(const std::string& name) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY;
  Descriptor fd = checked(::open(name.c_str(), kFlags, S_IRUSR | S_IWUSR), name);
  if (fd.get() < kFirstPrivateDescriptor) {
    return duplicate(fd.get(), name);
  }
  return fd;
}

}  // namespace

LogFile::LogFile(std::string name) : name_(std::move(name)) {
  // Opening /dev/stdout anew fails for a socket and for another user's pipe, and on a file it
  // gives a second offset, so that the program would write over the log.
  const std::optional<int> inherited = findInherited(name_);
  fd_ = inherited ? duplicate(*inherited, name_) : openForAppending(name_);

  struct stat status{};
  ::fstat(fd_.get(), &status);
  const bool isTerminal = ::isatty(fd_.get()) == 1;
  isStream_ = isTerminal || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
  isInherited_ = isTerminal || inherited.has_value();
}

WriteOutcome LogFile::append(std::string_view lines) {
  WriteOutcome outcome = writeFully(fd_.get(), lines);
  if (outcome.error != 0) {
    const std::size_t whole = lines.substr(0, outcome.written).rfind('\n') + 1;
    takeBack(outcome.written - whole);
    outcome.written = whole;
  }
  return outcome;
}

void LogFile::takeBack(std::size_t bytes) {
  const off_t end = ::lseek(fd_.get(), 0, SEEK_CUR);
  const off_t newEnd = end - static_cast<off_t>(bytes);
  struct stat status{};
  // If the file has grown since, its end belongs to another writer.
  if (bytes > 0 && ::fstat(fd_.get(), &status) == 0 && status.st_size == end &&
      ::ftruncate(fd_.get(), newEnd) == 0) {
    ::lseek(fd_.get(), newEnd, SEEK_SET);
  }
}

}  // namespace chaperone
