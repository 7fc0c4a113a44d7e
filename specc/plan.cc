#include "specc/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "specc/moments.h"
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

void checkMoments(const RulePlan& plan, Diagnostics& diagnostics) {
  const Rule& rule = *plan.rule;
  for (const Leaf& leaf : plan.leaves) {
    if (leaf.moment == nullptr) {
      continue;
    }
    if (rule.form == Rule::Form::After || rule.form == Rule::Form::Instead) {
      diagnostics.error(rule.where,
                        fmt::format("'{}' is no call, so it takes only 'on'", leaf.moment->name));
    } else if (leaf.moment->isEnd && (rule.effects & NeedsEntry) != 0 && !rule.isSequence()) {
      diagnostics.error(rule.where, fmt::format("at '{}' there is nothing left to refuse or fake",
                                                leaf.moment->name));
    }
  }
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
      checkMoments(plans.emplace_back(planRule(rule, expander)), diagnostics);
    }
  }
  warnOfMissedSiblings(plans, diagnostics);
  warnOfNegativeComparisons(program, diagnostics);
  return plans;
}

}  // namespace chaperone::specc
