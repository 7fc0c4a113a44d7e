#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "denial.h"
#include "file_advice.h"
#include "sandbox.h"

namespace confine {

// Its remedy would open up a directory that holds other programs' files, and so is not offered.
bool asksTooMuch(const Denial& denial);

// Turns denials into a few rules that would allow them, and what other runs will do in their place.
// Both --explain and `learn` use it.
class Advice {
 public:
  void add(const Denial& denial, const std::string& program = "");

  struct Result {
    std::vector<Rule> rules;              // in the order of their words
    std::vector<std::string> unanswered;  // the other denials, in words
  };
  [[nodiscard]] Result conclude(const Sandbox& sandbox, const Occasion& occasion) const;

  [[nodiscard]] std::size_t size() const {
    return files_.size() + others_.size() + withoutRemedy_.size();
  }

 private:
  WantedFiles files_;
  std::set<std::pair<Word, std::string>> others_;
  std::set<std::string> withoutRemedy_;
};

}  // namespace confine
