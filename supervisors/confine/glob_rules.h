#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chaperone/glob.h"
#include "glob_index.h"
#include "rules.h"

namespace confine {

// Throws an Error that names the rule.
chaperone::Glob makeGlob(const Rule& rule, std::string_view pattern, std::string_view start);

// The path that a glob spells before the component with its first wildcard, and the rest.
std::pair<std::string, std::string> splitGlob(std::string_view glob);

// The `except` rules of one profile, and those of the profiles that include it.
struct Exceptions {
  std::vector<chaperone::Glob> globs;
  std::shared_ptr<const Exceptions> outer;
};

// The rules of one word that take rights away from the names which match them.
class GlobRules {
 public:
  void add(const Rule& rule, const std::string& glob, const std::string& startDirectory);

  [[nodiscard]] bool empty() const { return all_.empty(); }
  [[nodiscard]] const Rule* find(std::string_view path) const;

  // A rule for which it matters that the directory gets the other name.
  [[nodiscard]] const Rule* findThatTellsApart(const std::string& from,
                                               const std::string& to) const;

  // A rule that a symbolic link here would lead part of the way to.
  [[nodiscard]] const Rule* findThrough(const std::string& path) const;

 private:
  struct Entry {
    Rule rule;
    chaperone::Glob glob;
  };

  template <class Test>
  const Rule* findIf(Test test) const;

  std::vector<Entry> all_;
  GlobIndex index_;
};

bool isExcepted(const Rule& rule, std::string_view path);

}  // namespace confine
