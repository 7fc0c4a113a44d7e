#pragma once

#include <optional>
#include <vector>

#include "specc/automaton.h"
#include "specc/expansion.h"

namespace chaperone::specc {

// How a checked rule is to run.
struct RulePlan {
  const Rule* rule;
  std::vector<Leaf> leaves;  // the calls that can concern it
  std::optional<Automaton> automaton;
};

// Also warns of rules that miss what they seem meant for. Throws Abandoned.
std::vector<RulePlan> planRules(const Program& program, Diagnostics& diagnostics);

}  // namespace chaperone::specc
