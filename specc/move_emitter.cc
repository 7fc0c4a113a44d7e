#include "specc/move_emitter.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "specc/move_tracer.h"
#include "specc/table_emitter.h"

namespace chaperone::specc {
namespace {

bool hasEffect(const Rule& rule) {
  return (rule.effects & (Acts | WritesState | CallsHelper)) != 0;
}

bool seesWrite(const Leaf& leaf) {
  constexpr std::uint8_t kFlags = 2;
  const auto holds = [](const ArgTest& test) {
    return test.arg != kFlags || test.holds({0, 0, O_WRONLY | O_CREAT | O_TRUNC});
  };
  return leaf.call == Sys::write ||
         (leaf.call == Sys::openat && std::ranges::any_of(leaf.tests, [&](const Condition& tests) {
            return std::ranges::all_of(tests, holds);
          }));
}

// A rule that sees renames judges the new name itself, but the names inside a directory only if its
// pattern goes over them.
std::string judgesWrites(const RulePlan& plan) {
  const auto seesInside = [](const Leaf& leaf) {
    return leaf.call == Sys::renameat2 && (leaf.reads >> kMaxArgs) != 0;
  };
  if (plan.rule->isSequence() || std::ranges::any_of(plan.leaves, seesInside) ||
      std::ranges::none_of(plan.leaves, seesWrite)) {
    return "false";
  }
  return std::ranges::count(plan.leaves, Sys::renameat2, &Leaf::call) > 0 ? "move.isInside"
                                                                          : "true";
}

// The rules that give a verdict, and those that change what these read.
std::set<const Rule*> findDeciding(const std::vector<RulePlan>& plans, bool hasAllowList) {
  std::multimap<const Variable*, const Rule*> changers;
  std::vector<const Rule*> found;
  for (const RulePlan& plan : plans) {
    const Rule* rule = plan.rule;
    for (const Variable* variable : rule->state.changed) {
      changers.emplace(variable, rule);
    }
    if ((rule->effects & (Acts | CallsHelper | NeedsEntry)) != 0 ||
        (hasAllowList && rule->form == Rule::Form::On)) {
      found.push_back(rule);
    }
  }
  std::set<const Rule*> deciding;
  while (!found.empty()) {
    const Rule* rule = found.back();
    found.pop_back();
    if (!deciding.insert(rule).second) {
      continue;
    }
    for (const Variable* variable : rule->state.read) {
      while (const auto changer = changers.extract(variable)) {
        found.push_back(changer.mapped());
      }
    }
  }
  return deciding;
}

}  // namespace

std::set<std::size_t> emitMoveJudges(const std::vector<RulePlan>& plans,
                                     ExpressionEmitter& expressions, CodeWriter& out) {
  const auto anyRule = [&](auto test) { return std::ranges::any_of(plans, test, &RulePlan::rule); };
  if (!anyRule([](const Rule* rule) { return (rule->effects & (Acts | CallsHelper)) != 0; })) {
    return {};
  }
  const bool hasAllowList = anyRule(
      [](const Rule* rule) { return rule->form == Rule::Form::Default && hasEffect(*rule); });
  const std::set<const Rule*> deciding = findDeciding(plans, hasAllowList);
  std::set<std::size_t> judging;
  std::map<std::string, std::size_t> groups;  // of the rules that stop the same calls
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const Rule& rule = *plans[i].rule;
    const bool allows = hasAllowList && rule.form == Rule::Form::On;
    if (!hasEffect(rule) && !allows && (rule.effects & NeedsEntry) == 0) {
      continue;
    }
    const std::string writes = judgesWrites(plans[i]);
    MoveTracer survey(expressions, nullptr, writes, deciding.contains(&rule));
    survey.trace(rule, std::nullopt);
    std::size_t judged = 0;
    for (const void* path : survey.paths()) {
      const std::string key = fmt::format("{} {}", judged, fmt::join(triggersOf(plans[i]), ""));
      MoveTracer tracer(expressions, path, writes, deciding.contains(&rule));
      tracer.trace(rule, allows
                             ? std::optional(groups.try_emplace(key, groups.size()).first->second)
                             : std::nullopt);
      if (!tracer.testsName()) {
        continue;
      }
      if (judged++ == 0) {
        out.line();
        out.open(fmt::format("void {}(Move& move)", moveName(i)));
      }
      out.open("");
      out.append(tracer.code());
      out.close();
    }
    if (judged > 0) {
      out.close();
      judging.insert(i);
    }
  }
  return judging;
}

}  // namespace chaperone::specc
