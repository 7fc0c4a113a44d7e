#include "specc/automaton.h"

#include <algorithm>
#include <utility>

namespace chaperone::specc {
namespace {

using Form = Pattern::Form;

struct Fragment {
  StepSet first = 0;
  StepSet last = 0;
  bool canBeEmpty = false;
};

bool isIn(StepSet set, std::size_t step) { return ((set >> step) & 1) != 0; }

void link(Automaton& automaton, StepSet from, StepSet to) {
  for (std::size_t step = 0; step < automaton.transitions.size(); ++step) {
    automaton.transitions[step].next |= isIn(from, step) ? to : 0;
  }
}

Fragment build(Automaton& automaton, const Pattern& pattern) {
  if (pattern.step >= 0) {
    const StepSet only = StepSet{1} << pattern.step;
    return {only, only, false};
  }
  Fragment whole{.canBeEmpty = pattern.form != Form::Either};
  for (const Pattern* part : pattern.parts) {
    const Fragment next = build(automaton, *part);
    if (pattern.form == Form::Then) {
      link(automaton, whole.last, next.first);
      whole = {whole.first | (whole.canBeEmpty ? next.first : 0),
               next.last | (next.canBeEmpty ? whole.last : 0), whole.canBeEmpty && next.canBeEmpty};
    } else {
      whole = {whole.first | next.first, whole.last | next.last,
               whole.canBeEmpty || next.canBeEmpty};
    }
  }
  if (pattern.form == Form::Repeat) {
    link(automaton, whole.last, whole.first);
  }
  return whole;
}

// A partial match keeps only what a later step or the action reads, so that equal ones merge.
void findKeptVariables(Automaton& automaton, const std::vector<Step>& steps) {
  for (bool changed = true; std::exchange(changed, false);) {
    for (Automaton::Transition& transition : automaton.transitions) {
      for (std::size_t step = 0; step < steps.size(); ++step) {
        const Automaton::Transition& later = automaton.transitions[step];
        const SlotSet passed = later.kept | (later.isLast ? automaton.usedByAction : 0);
        const SlotSet needed =
            slotsOf(steps[step].inputs) | (passed & ~slotsOf(steps[step].outputs));
        if (isIn(transition.next, step) && (needed & ~transition.kept) != 0) {
          transition.kept |= needed;
          changed = true;
        }
      }
    }
  }
}

// Whether a call that fits no event leaves a partial match as good as it was: it survives, does not
// act, and gives rise to none that could do more.
bool ignoresOtherCalls(const Automaton& automaton, const std::vector<Step>& steps, StepSet state,
                       bool survives) {
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (isIn(state, step) && (steps[step].isNegated || isWildcard(steps[step]))) {
      const Automaton::Transition& transition = automaton.transitions[step];
      if (transition.isLast || (transition.next & ~state) != 0) {
        return false;
      }
      survives = survives || transition.next == state;
    }
  }
  return survives;
}

}  // namespace

bool isWildcard(const Step& step) {
  return !step.isNegated && step.alternatives.size() == 1 && !step.alternatives[0].call &&
         step.alternatives[0].event == nullptr && step.alternatives[0].moment == nullptr &&
         step.alternatives[0].conditions.empty() && step.alternatives[0].computed.empty();
}

SlotSet slotsOf(const std::vector<Variable*>& variables) {
  SlotSet slots = 0;
  for (const Variable* variable : variables) {
    slots |= SlotSet{1} << variable->slot;
  }
  return slots;
}

Automaton buildAutomaton(const Rule& rule) {
  Automaton automaton{.transitions = std::vector<Automaton::Transition>(rule.steps.size()),
                      .usedByAction = slotsOf(rule.usedByBody)};
  const Fragment whole = build(automaton, *rule.pattern);
  automaton.first = whole.first;
  for (std::size_t step = 0; step < rule.steps.size(); ++step) {
    automaton.transitions[step].isLast = isIn(whole.last, step);
  }
  findKeptVariables(automaton, rule.steps);

  // A match may start at any call, so the first state never dies, nor one that it includes.
  automaton.needsEveryCall =
      !ignoresOtherCalls(automaton, rule.steps, automaton.first, true) ||
      std::ranges::any_of(automaton.transitions, [&](const Automaton::Transition& transition) {
        const bool isRedundant = (transition.next & ~automaton.first) == 0 && transition.kept == 0;
        return !ignoresOtherCalls(automaton, rule.steps, transition.next, isRedundant);
      });
  return automaton;
}

}  // namespace chaperone::specc
