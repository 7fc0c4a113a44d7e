#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "specc/plan.h"

namespace chaperone::specc {

// Rules with one pattern, each of which starts by comparing the same path with a name of its own.
// The runtime matches the pattern once and looks the path up, however many rules there are.
struct RuleFamily {
  struct Member {
    std::size_t rule;
    std::string name;
    bool coversContents;
  };

  Step step;  // the pattern, without the members' conditions
  int slot = 0;
  std::vector<Member> members;
};

std::vector<RuleFamily> findFamilies(const std::vector<RulePlan>& plans);

}  // namespace chaperone::specc
