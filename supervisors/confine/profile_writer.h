#pragma once

#include <set>
#include <string>
#include <vector>

#include "rules.h"

namespace confine {

// Adds to a profile. What is there already stays as it is, with its comments.
class ProfileWriter {
 public:
  // Throws Error if the file is no profile, or could not be written later. `origin` and the
  // command make a heading.
  ProfileWriter(std::string file, std::string_view origin, const std::vector<std::string>& command);
  ProfileWriter(const ProfileWriter&) = delete;
  ProfileWriter& operator=(const ProfileWriter&) = delete;
  ~ProfileWriter();

  [[nodiscard]] const std::vector<Rule>& earlierRules() const { return earlier_; }

  // Writes the rules and remarks that are new. Throws Error.
  void add(const std::vector<Rule>& rules, const std::vector<std::string>& remarks);

 private:
  std::string file_;
  std::string home_;
  std::string heading_;
  std::vector<Rule> earlier_;
  std::set<std::string> lines_;
  int fd_ = -1;
};

}  // namespace confine
