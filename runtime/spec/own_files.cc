// The files that a spec reads and writes from the monitor. The program may be able to write where
// they are, and must not be able to lead the monitor elsewhere.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "chaperone/descriptor.h"
#include "runtime/base/text_file.h"
#include "runtime/base/write_fully.h"
#include "runtime/spec/session.h"

namespace chaperone::spec {
namespace {

constexpr int kPlainOpen = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

// The longest start of the name that was pinned keeps its meaning. The rest must hold no link.
std::string absoluteName(const PinnedNames& names, const std::string& name) {
  if (name.empty() || name.find('\0') != std::string::npos || names.dependsOnProcess(name)) {
    throw Error(fmt::format("the monitor has no file '{}'", name));
  }
  for (std::size_t end = name.size(); end != 0 && end != std::string::npos;
       end = name.rfind('/', end - 1)) {
    if (const Meaning* meaning = names.pinnedMeaning(name.substr(0, end))) {
      return meaning->followed + name.substr(end);
    }
  }
  return name.starts_with('/') ? name : names.meaningNow(".").followed + '/' + name;
}

// A name in a directory that is held open.
class Place {
 public:
  Place(std::string path, std::string_view verb, bool makesParents)
      : path_(std::move(path)), verb_(verb), directory_(::open("/", O_PATH | O_CLOEXEC)) {
    for (std::size_t start = path_.find_first_not_of('/'); start != std::string::npos;) {
      enter(makesParents);
      const std::size_t end = path_.find('/', start);
      name_ = path_.substr(start, end - start);
      start = path_.find_first_not_of('/', end);
      if (name_ == "..") {
        fail("'..' may stand only in a name that is known at the start");
      }
    }
  }

  [[nodiscard]] int directory() const { return directory_.get(); }
  [[nodiscard]] const char* name() const { return name_.c_str(); }

  [[nodiscard]] std::optional<struct stat> status() const {
    struct stat status{};
    return ::fstatat(directory(), name(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? std::optional(status)
                                                                             : std::nullopt;
  }

  [[nodiscard]] Descriptor open(int flags, mode_t mode = DEFFILEMODE) const {
    Descriptor file(::openat(directory(), name(), flags | kPlainOpen, mode));
    struct stat status{};
    require(file && ::fstat(file.get(), &status) == 0);
    if ((flags & O_ACCMODE) != O_RDONLY && S_ISREG(status.st_mode) && status.st_nlink > 1) {
      fail("it has another name too");
    }
    return file;
  }

  void write(const Descriptor& file, std::string_view bytes) const {
    errno = writeFully(file.get(), bytes).error;
    require(errno == 0);
  }

  void setMode(const Descriptor& file, mode_t mode) const {
    require(file.get() >= 0 && ::fchmod(file.get(), mode) == 0);
  }

  // `make` gets a free name beside this one. A reader sees the old file or the whole new one.
  void replace(const std::function<void(const char*)>& make) const {
    std::uint64_t random = 0;
    require(::getrandom(&random, sizeof random, 0) == sizeof random);
    const std::string fresh = fmt::format(".chaperone-{:x}", random);
    try {
      make(fresh.c_str());
      require(::renameat(directory(), fresh.c_str(), directory(), name()) == 0);
    } catch (const Error&) {
      ::unlinkat(directory(), fresh.c_str(), 0);
      throw;
    }
  }

  [[nodiscard]] Descriptor create(const char* fresh, mode_t mode) const {
    Descriptor file(::openat(directory(), fresh, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    require(file.get() >= 0);
    return file;
  }

  void require(bool hasWorked) const {
    if (!hasWorked) {
      fail(errno == ELOOP ? "it is a symbolic link that was not known at the start"
                          : std::generic_category().message(errno));
    }
  }

  [[noreturn]] void fail(std::string_view cause) const {
    throw Error(fmt::format("cannot {} '{}': {}", verb_, path_, cause));
  }

 private:
  void enter(bool makes) {
    if (makes) {
      ::mkdirat(directory(), name(), ACCESSPERMS);
    }
    Descriptor inner(::openat(directory(), name(), O_PATH | O_DIRECTORY | kPlainOpen));
    if (!inner && errno == ENOTDIR && makes) {
      fail(fmt::format("'{}' is no directory, or a link that was not known at the start", name_));
    }
    // What lies in a missing directory is missing too.
    require(inner || (!makes && (errno == ENOENT || errno == ENOTDIR || errno == EBADF)));
    directory_ = std::move(inner);
  }

  std::string path_;
  std::string_view verb_;
  Descriptor directory_;
  std::string name_ = ".";
};

void copyRange(const Place& place, const Descriptor& from, const Descriptor& to, off_t begin,
               off_t end) {
  place.require(::lseek(to.get(), begin, SEEK_SET) == begin);
  for (ssize_t count = 1; begin < end && count > 0;) {
    count = ::sendfile(to.get(), from.get(), &begin, static_cast<std::size_t>(end - begin));
    place.require(count >= 0);
  }
}

void copyRegularFile(const Descriptor& source, const struct stat& status, const Place& target,
                     Int offset, Int count) {
  // Without set-id bits, which would lend the monitor's rights.
  const mode_t mode = (status.st_mode & ACCESSPERMS) | S_IWUSR;
  const std::optional<struct stat> old = target.status();
  if (!old || !S_ISREG(old->st_mode) || (offset == 0 && count >= status.st_size && count > 0)) {
    return target.replace([&](const char* fresh) {
      const Descriptor file = target.create(fresh, S_IRUSR | S_IWUSR);
      copyRange(target, source, file, 0, status.st_size);
      target.setMode(file, mode);
    });
  }
  const Descriptor file = target.open(O_WRONLY);
  offset = std::clamp<Int>(offset, 0, status.st_size);
  const Int end = offset + std::clamp<Int>(count, 0, status.st_size - offset);
  copyRange(target, source, file, offset, std::min<Int>(end, old->st_size));
  copyRange(target, source, file, old->st_size, status.st_size);
  target.require(::ftruncate(file.get(), status.st_size) == 0);
  target.setMode(file, mode);
}

}  // namespace

std::string SpecSupervisor::load(const std::string& name) {
  if (!session_->isConfigured) {
    return readWholeFile(session_->names.meaningNow(name).followed, kMaxBytes);
  }
  const Place place(absoluteName(session_->names, name), "read", false);
  errno = ENOENT;
  place.require(place.directory() >= 0);
  return readWholeFile(place.open(O_RDONLY), name, kMaxBytes);
}

void SpecSupervisor::doSave(const std::string& name, const std::string& text) {
  const Place place(absoluteName(session_->names, name), "write", true);
  const std::optional<struct stat> old = place.status();
  if (old && S_ISCHR(old->st_mode)) {
    return place.write(place.open(O_WRONLY), text);
  }
  const bool replacesFile = old && S_ISREG(old->st_mode);
  place.replace([&](const char* fresh) {
    place.write(place.create(fresh, replacesFile ? old->st_mode & ACCESSPERMS : DEFFILEMODE), text);
  });
}

void SpecSupervisor::doAppend(const std::string& name, const std::string& text) {
  const Place place(absoluteName(session_->names, name), "write", true);
  if (const std::optional<struct stat> old = place.status(); old && S_ISFIFO(old->st_mode)) {
    place.fail("it is a FIFO, which could keep the monitor waiting");
  }
  place.write(place.open(O_WRONLY | O_APPEND | O_CREAT), text);
}

void SpecSupervisor::doCopy(const Arg& from, const std::string& to, Int offset, Int count) {
  if (!from.text().starts_with('/') || from.facts().isUnlinked) {
    return;
  }
  const Place source(from.text(), "read", false);
  std::optional<struct stat> status = source.status();
  if (!status) {
    return;
  }
  const Place target(absoluteName(session_->names, to), "write", true);
  if (S_ISDIR(status->st_mode)) {
    const mode_t mode = (status->st_mode & ACCESSPERMS) | S_IRWXU;
    target.require(::mkdirat(target.directory(), target.name(), mode) == 0 || errno == EEXIST);
    target.setMode(target.open(O_RDONLY | O_DIRECTORY), mode);
  } else if (S_ISLNK(status->st_mode)) {
    std::string text(PATH_MAX, '\0');
    source.require(::readlinkat(source.directory(), source.name(), text.data(), PATH_MAX - 1) > 0);
    target.replace([&](const char* fresh) {
      target.require(::symlinkat(text.c_str(), target.directory(), fresh) == 0);
    });
  } else if (S_ISREG(status->st_mode)) {
    // Another process may remove or replace it at any time.
    const Descriptor file(::openat(source.directory(), source.name(), O_RDONLY | kPlainOpen));
    // If no bytes have changed, one that cannot be read any more stays as it was copied.
    source.require(file || errno == ENOENT || (errno == EACCES && count == 0));
    if (file && ::fstat(file.get(), &*status) == 0 && S_ISREG(status->st_mode)) {
      copyRegularFile(file, *status, target, offset, count);
    }
  }
}

}  // namespace chaperone::spec
