#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <map>
#include <string>

#include "record.h"

// All of a file but its names and contents. No function here follows a link in the last place.

namespace journal {

using Status = struct stat;
using Nanoseconds = std::int64_t;

inline Nanoseconds toNanoseconds(timespec time) {
  return static_cast<Nanoseconds>((static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000) +
                                  static_cast<std::uint64_t>(time.tv_nsec));
}

struct FileState {
  mode_t mode = 0;
  uid_t owner = 0;
  gid_t group = 0;
  timespec accessed{};
  timespec modified{};
  std::uint64_t links = 0;
  dev_t special = 0;
  std::string target;
  std::map<std::string, std::string> attributes;

  static FileState read(const std::string& path, const Status& status);  // throws Failure
  static FileState parse(const Record& record, std::size_t firstField);
  void addTo(Record& record) const;

  // In words, such as "mode, times"; "" if there are none. The time of access does not count.
  [[nodiscard]] std::string differencesFrom(const FileState& other) const;

  // Sets what differs, as far as it can, and then throws the first Failure.
  void imposeOn(const std::string& path, bool withTimes) const;
};

// 0 or -1, as chmod(2).
int setMode(const std::string& path, mode_t mode);

// Changes whenever the file does in a way that its ctime may not show. Of a directory, it changes
// with its attributes but not with its entries.
std::uint64_t digestOf(const std::string& path, const Status& status);

// Returns once any change to a file will get a later time than it does.
Nanoseconds awaitNextTick();

}  // namespace journal
