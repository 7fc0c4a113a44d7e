#include "place.h"

#include <fcntl.h>

#include "failure.h"

namespace journal {
namespace {

using chaperone::Descriptor;

constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

bool meansAbsence(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

}  // namespace

Place::Place(const History& history, const Spot& spot) : name_(spot.name) {
  std::vector<std::string> names = history.namesTo(spot);
  names.pop_back();
  names.insert(names.begin(), "/");
  for (const std::string& name : names) {
    const int next = ::openat(directory_.get(), name.c_str(), kFlags);
    if (next < 0) {
      error_ = errno;
      return;
    }
    directory_ = Descriptor(next);
  }
}

std::string Place::path() const {
  if (error_ != 0) {
    throw Failure("reach its directory", error_);
  }
  return "/proc/self/fd/" + std::to_string(directory_.get()) + "/" + name_;
}

std::optional<Status> Place::status() const {
  Status status{};
  if (error_ == 0 &&
      ::fstatat(directory_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
    return status;
  }
  if (const int error = error_ != 0 ? error_ : errno; !meansAbsence(error)) {
    throw Failure("look at it", error);
  }
  return std::nullopt;
}

std::optional<Status> statusOf(const std::string& path) {
  Status status{};
  if (::lstat(path.c_str(), &status) == 0) {
    return status;
  }
  if (!meansAbsence(errno)) {
    throw Failure("look at it");
  }
  return std::nullopt;
}

}  // namespace journal
