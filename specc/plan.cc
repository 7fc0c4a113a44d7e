#include "specc/plan.h"

#include <algorithm>

#include "specc/siblings.h"
#include "specc/unsigned_arguments.h"

namespace chaperone::specc {
namespace {

RulePlan planRule(const Rule& rule, Expander& expander) {
  RulePlan plan{&rule};
  const Leaf everyCall{.named = rule.where, .tests = always()};
  if (rule.form == Rule::Form::Default) {
    plan.leaves = {everyCall};
  } else if (!rule.isSequence()) {
    plan.leaves = expander.expand(rule);
  } else {
    plan.automaton = buildAutomaton(rule);
    for (const Step& step : rule.steps) {
      if (!isWildcard(step)) {
        std::ranges::move(expander.expand(step), std::back_inserter(plan.leaves));
      }
    }
    if (plan.automaton->needsEveryCall) {
      plan.leaves.push_back(everyCall);
    }
  }
  return plan;
}

}  // namespace

std::vector<RulePlan> planRules(const Program& program, Diagnostics& diagnostics) {
  Expander expander(diagnostics);
  for (const Event& event : program.events) {
    expander.expand(event.step);
  }
  std::vector<RulePlan> plans;
  plans.reserve(program.rules.size());
  for (const Rule& rule : program.rules) {
    if (rule.window == nullptr) {
      plans.push_back(planRule(rule, expander));
    }
  }
  warnOfMissedSiblings(plans, diagnostics);
  warnOfNegativeComparisons(program, diagnostics);
  return plans;
}

}  // namespace chaperone::specc
