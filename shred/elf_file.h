#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chaperone::shred {

// What tells one version of a file from another.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t changed = 0;

  auto operator<=>(const FileIdentity&) const = default;
};

// Nothing unless it is a regular file.
std::optional<FileIdentity> identify(const std::string& path);

// How a program or library takes part in dynamic linking.
struct Linkage {
  std::string loader;  // empty for a static program
  std::vector<std::string> libraries;
  std::vector<std::string> landmarks;  // the defined symbols and the sections that were asked for
  bool definesFree = false;
  bool definesUsableSize = false;
  bool looksUpSymbols = false;  // with dlsym(3), as a wrapper does
  bool hasSanitizer = false;
};

// Nothing if it cannot be read as ELF.
using NameTest = bool (*)(std::string_view);
std::optional<Linkage> readLinkage(const std::string& path, NameTest isLandmark);

// Remembers what has been read from the files used lately.
template <class T>
class FileCache {
 public:
  template <class Read>
  T get(const FileIdentity& identity, Read read) {
    if (const auto found = entries_.find(identity); found != entries_.end()) {
      return found->second;
    }
    if (entries_.size() >= kMostEntries) {
      entries_.clear();
    }
    return entries_[identity] = read();
  }

 private:
  static constexpr std::size_t kMostEntries = 128;

  std::map<FileIdentity, T> entries_;
};

}  // namespace chaperone::shred
