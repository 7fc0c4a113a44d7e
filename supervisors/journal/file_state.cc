#include "file_state.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <optional>

#include "failure.h"

namespace journal {
namespace {

std::map<std::string, std::string> attributesOf(const std::string& path) {
  const ssize_t size = ::llistxattr(path.c_str(), nullptr, 0);
  if (size == 0 || (size < 0 && errno == EOPNOTSUPP)) {
    return {};
  }
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(static_cast<std::size_t>(must(::llistxattr(path.c_str(), names.data(), names.size()),
                                             "list its extended attributes")));
  std::map<std::string, std::string> attributes;
  std::string value(XATTR_SIZE_MAX, '\0');
  for (std::size_t next = 0; next < names.size(); next = names.find('\0', next) + 1) {
    const ssize_t length = must(::lgetxattr(path.c_str(), &names[next], value.data(), value.size()),
                                "read its extended attributes");
    attributes[&names[next]] = value.substr(0, static_cast<std::size_t>(length));
  }
  return attributes;
}

}  // namespace

FileState FileState::read(const std::string& path, const Status& status) {
  FileState state{status.st_mode, status.st_uid,   status.st_gid, status.st_atim,
                  status.st_mtim, status.st_nlink, status.st_rdev};
  if (S_ISLNK(status.st_mode)) {
    state.target.resize(PATH_MAX);
    state.target.resize(static_cast<std::size_t>(
        must(::readlink(path.c_str(), state.target.data(), PATH_MAX), "read the link")));
  }
  state.attributes = attributesOf(path);
  return state;
}

FileState FileState::parse(const Record& record, std::size_t firstField) {
  std::size_t next = firstField;
  FileState state{record.number<mode_t>(next++),
                  record.number<uid_t>(next++),
                  record.number<gid_t>(next++),
                  {record.number<time_t>(next++), record.number<long>(next++)},
                  {record.number<time_t>(next++), record.number<long>(next++)},
                  record.number<std::uint64_t>(next++),
                  record.number<dev_t>(next++),
                  record.text(next++)};
  for (; next < record.size(); next += 2) {
    state.attributes[record.text(next)] = record.text(next + 1);
  }
  return state;
}

void FileState::addTo(Record& record) const {
  record.add(mode);
  record.add(owner);
  record.add(group);
  for (const timespec& time : {accessed, modified}) {
    record.add(time.tv_sec);
    record.add(time.tv_nsec);
  }
  record.add(links);
  record.add(special);
  record.add(target);
  for (const auto& [name, value] : attributes) {
    record.add(name);
    record.add(value);
  }
}

std::string FileState::differencesFrom(const FileState& other) const {
  std::string words;
  const auto addIf = [&](bool differs, const char* word) {
    words.append(differs && !words.empty() ? ", " : "").append(differs ? word : "");
  };
  addIf(target != other.target, "target");
  addIf(mode != other.mode, "mode");
  addIf(owner != other.owner || group != other.group, "owner");
  addIf(attributes != other.attributes, "attributes");
  addIf(toNanoseconds(modified) != toNanoseconds(other.modified), "times");
  return words;
}

// In this order, since a new owner takes away capabilities and set-id bits, and an access control
// list sets the mode.
void FileState::imposeOn(const std::string& path, bool withTimes) const {
  const char* name = path.c_str();
  std::optional<std::pair<const char*, int>> first;
  const auto attempt = [&](int result, const char* what) {
    first = result != 0 && !first ? std::pair(what, errno) : first;
  };
  Status now{};
  must(::lstat(name, &now), "find it");
  if (now.st_uid != owner || now.st_gid != group) {
    attempt(::lchown(name, owner, group), "give it back to its owner");
  }
  constexpr mode_t kOwnRights = S_IRUSR | S_IWUSR;
  if (!S_ISLNK(mode) && (now.st_mode & kOwnRights) != kOwnRights && now.st_uid == ::geteuid()) {
    setMode(path, (now.st_mode & ALLPERMS) | kOwnRights);
  }
  const std::map<std::string, std::string> present = attributesOf(path);
  for (const auto& [key, value] : present) {
    if (!attributes.contains(key)) {
      attempt(::lremovexattr(name, key.c_str()), "remove an extended attribute");
    }
  }
  for (const auto& [key, value] : attributes) {
    if (const auto found = present.find(key); found == present.end() || found->second != value) {
      attempt(::lsetxattr(name, key.c_str(), value.data(), value.size(), 0),
              "set an extended attribute");
    }
  }
  must(::lstat(name, &now), "find it");
  if (now.st_mode != mode && !S_ISLNK(mode)) {
    attempt(setMode(path, mode & ALLPERMS), "set its mode");
  }
  // Only its owner can set a file's times, so there is nothing to be done about those of /tmp.
  const std::array times{accessed, modified};
  if (withTimes && (now.st_uid == ::geteuid() || ::geteuid() == 0)) {
    attempt(::utimensat(AT_FDCWD, name, times.data(), AT_SYMLINK_NOFOLLOW), "set its times");
  }
  if (first) {
    throw Failure(first->first, first->second);
  }
}

int setMode(const std::string& path, mode_t mode) {
  return ::fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW);
}

std::uint64_t digestOf(const std::string& path, const Status& status) {
  Record facts("", status.st_mode, status.st_uid, status.st_gid);
  if (!S_ISDIR(status.st_mode)) {
    facts.add(status.st_size);
    facts.add(toNanoseconds(status.st_mtim));
  } else if (::access(path.c_str(), R_OK) == 0) {
    for (const auto& [name, value] : attributesOf(path)) {
      facts.add(name);
      facts.add(value);
    }
  }
  // FNV-1a, since std::hash may differ in the release that reads the journal.
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const char byte : facts.line()) {
    digest = (digest ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return digest;
}

Nanoseconds awaitNextTick() {
  constexpr useconds_t kPause = 500;
  constexpr int kMostPauses = 40;
  timespec now{};
  timespec coarse{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  for (int pause = 0; pause < kMostPauses && toNanoseconds(coarse) <= toNanoseconds(now); ++pause) {
    ::usleep(kPause);
    ::clock_gettime(CLOCK_REALTIME_COARSE, &coarse);
  }
  return toNanoseconds(now);
}

}  // namespace journal
