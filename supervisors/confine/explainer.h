#pragma once

#include <set>
#include <string>
#include <vector>

#include "advice.h"
#include "silent_causes.h"

namespace confine {

// --explain: tells what the command lacked, and ends with the options that give it.
class Explainer {
 public:
  Explainer(std::vector<Rule> given, SilentCauses causes)
      : given_(std::move(given)), causes_(std::move(causes)) {}

  [[nodiscard]] SilentCauses& causes() { return causes_; }
  void add(const Denial& denial, const std::string& program);

  void onCommandEnd(chaperone::RtIfc& runtime, const Sandbox& sandbox, bool hasFailed);

  // `hasLostOutput` says that it has left a file in its private directory.
  void onTreeEnd(chaperone::RtIfc& runtime, const Sandbox& sandbox, bool hasLostOutput);

 private:
  void explain(chaperone::RtIfc& runtime, const Sandbox& sandbox);
  void explainWithoutRules(chaperone::RtIfc& runtime);
  [[nodiscard]] std::vector<Rule> withoutRepeats(std::vector<Rule> rules) const;

  std::vector<Rule> given_;
  SilentCauses causes_;
  Advice advice_;
  std::set<std::string> routine_;  // denials that programs usually do without
  std::size_t explained_ = 0;
  bool hasFailed_ = false;
  bool hasSpoken_ = false;
};

}  // namespace confine
