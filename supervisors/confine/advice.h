#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "judge.h"

namespace confine {

// Its remedy would open up a directory that holds other programs' files, and so is not offered.
bool asksTooMuch(const Denial& denial);

// Turns denials into a few rules that would allow them.
class Advice {
 public:
  void add(const Denial& denial);

  // Grouped by directory, with temporary names generalised, and never widened to a directory that
  // holds other programs' files. If the calls have run, new files that are gone were temporary.
  [[nodiscard]] std::vector<Rule> rules(bool callsHaveRun) const;

  // The denials that rules() does not answer, in words.
  [[nodiscard]] std::vector<std::string> unanswered(bool callsHaveRun) const;

  [[nodiscard]] std::size_t size() const { return wanted_.size() + withoutRemedy_.size(); }

 private:
  struct Origin {
    bool isNew = false;
    bool isExclusive = false;
  };

  // For the last component of a new file's path, if other runs would choose another.
  static std::optional<std::string> globFor(const std::string& path, Origin origin,
                                            bool callsHaveRun);

  std::map<std::pair<Word, std::string>, Origin> wanted_;
  std::set<std::string> withoutRemedy_;
};

}  // namespace confine
