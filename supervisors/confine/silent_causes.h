#pragma once

#include <set>
#include <string>
#include <vector>

#include "chaperone/subscription.h"
#include "judge.h"

namespace confine {

// What the command may have lacked although no call was denied: a variable that it did not get, or
// a file that only the user's own home has.
class SilentCauses {
 public:
  // Given the environment before and after it was cut down.
  SilentCauses(const std::vector<std::string>& inherited, const chaperone::Launch& launch,
               const Sandbox& sandbox);

  static void addCalls(chaperone::Subscription& calls);
  void noteCall(const CallContext& context);
  void noteProgram(const std::string& path);

  // The rules that would bring those back. `guesses` adds the variables that the system's programs
  // know of, which most runs of those do without.
  [[nodiscard]] std::vector<Rule> remedies(bool guesses) const;

  [[nodiscard]] const std::set<std::string>& removedVariables() const { return removed_; }

 private:
  void search(std::string_view text, bool isWord, std::set<std::string>& found) const;
  void searchFile(const std::string& path, bool isProgram);
  void noteInHome(const std::string& name);

  std::string privateHome_;  // "" if the command has another
  std::set<std::string> removed_;
  std::set<std::string> searched_;
  std::set<std::string> mentioned_;
  std::set<std::string> knownToSystem_;
  std::set<std::string> missed_;  // in the user's home
};

}  // namespace confine
