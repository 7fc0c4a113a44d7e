#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/glob.h"

namespace chaperone::spec {

// Whether `path` is the directory, or lies in it.
bool isWithin(std::string_view path, std::string_view directory);

// Where a name leads; both are empty if it can name no file.
struct Meaning {
  std::string followed;
  std::string entry;  // with the last component unfollowed
};

// Resolves a policy's names and patterns, as the monitor sees them from the start directory. Those
// that are pinned keep the meaning that they had at the start: otherwise a program could widen an
// allowed directory by putting a link in its place.
class PinnedNames {
 public:
  void setStartDirectory(std::string directory) { startDirectory_ = std::move(directory); }

  void pinName(const std::string& name);
  void pinGlob(const std::string& pattern);

  [[nodiscard]] Meaning meaningNow(const std::string& name) const;
  [[nodiscard]] const Meaning* pinnedMeaning(const std::string& name) const;
  [[nodiscard]] const Glob* pinnedGlob(const std::string& pattern) const;
  [[nodiscard]] bool matches(const std::string& pattern, std::string_view path) const;

  // The pinned names for a resolved path, besides itself.
  [[nodiscard]] std::span<const std::string> leadingTo(const std::string& path) const;

  // False if each pinned name and glob treats the same names inside both directories alike.
  [[nodiscard]] bool canTellApart(const std::string& first, const std::string& second) const;

  // Whether the name means something else in each process, as /dev/stdin and /etc/mtab do.
  [[nodiscard]] bool dependsOnProcess(const std::string& name) const;
  [[nodiscard]] const std::set<std::string>& perProcess() const { return perProcess_; }

 private:
  void pinIfGlob(const std::string& text);

  std::string startDirectory_;
  std::set<std::string> perProcess_;
  std::map<std::string, Meaning> meanings_;
  std::map<std::string, std::vector<std::string>> aliases_;
  std::map<std::string, Glob> globs_;
};

}  // namespace chaperone::spec
