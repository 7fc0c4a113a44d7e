#pragma once

#include <cstdint>
#include <vector>

#include "specc/ast.h"

namespace chaperone::specc {

using StepSet = std::uint64_t;  // bit N stands for the rule's step N
using SlotSet = std::uint32_t;  // bit N stands for the variable in slot N

// A sequence as a nondeterministic automaton in Glushkov's manner, so with no more states than
// steps. A partial match is the set of steps that may come next, and the variables they need.
struct Automaton {
  struct Transition {
    StepSet next;
    SlotSet kept;
    bool isLast;
  };

  StepSet first = 0;
  std::vector<Transition> transitions;  // by step
  SlotSet usedByAction = 0;

  // Whether a call that fits none of the events can change anything, so that every call must stop.
  bool needsEveryCall = false;
};

Automaton buildAutomaton(const Rule& rule);

// `any`, with no condition.
bool isWildcard(const Step& step);

SlotSet slotsOf(const std::vector<Variable*>& variables);

}  // namespace chaperone::specc
