#pragma once

#include <map>
#include <set>
#include <string>

namespace anomaly {

// How a model spells a path, and when some paths stand for others.
class Names {
 public:
  Names() = default;

  // `directories` are where the model has learned, and where this run started.
  explicit Names(std::set<std::string> directories);

  // With "." for one of those, and "~" for the home.
  [[nodiscard]] std::string spell(const std::string& path) const;

  // The program has made up this name, as mkstemp(3) does.
  void noteTemporary(const std::string& spelled);

  static bool covers(const std::set<std::string>& patterns, const std::string& spelled);

  // The pattern for one more path.
  [[nodiscard]] std::string shapeOf(const std::string& spelled) const;

  // Lets several files stand for their directory, and several directories for their tree.
  void add(std::set<std::string>& patterns, const std::string& pattern) const;

  // Whether "." can stand for it.
  static bool mayBeTop(const std::string& directory);

 private:
  [[nodiscard]] bool isShared(const std::string& directory) const;

  std::string home_;
  std::set<std::string> directories_;
  std::map<std::string, std::string> temporaries_;  // to the glob for the last component
};

}  // namespace anomaly
