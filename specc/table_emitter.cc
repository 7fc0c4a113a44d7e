#include "specc/table_emitter.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "specc/cpp_names.h"
#include "specc/expression_emitter.h"
#include "specc/moments.h"

namespace chaperone::specc {
namespace {

std::string cppTrigger(const Leaf& leaf, const Condition& condition) {
  constexpr std::array<std::string_view, 6> kCompares{"Equal",   "NotEqual", "Less",
                                                      "NotLess", "Below",    "NotBelow"};
  if (leaf.moment != nullptr) {
    return fmt::format("{{.call = Sys::unknown, .fit = Fit::Maybe, .moment = {}}},",
                       leaf.moment->code);
  }
  if (!leaf.call) {
    return "{Sys::unknown, Fit::EveryCall},";
  }
  std::string tests;
  for (const ArgTest& test : condition) {
    tests += fmt::format("{}{{{}, Compare::{}, {}, {:#x}}}", tests.empty() ? "" : ", ", test.arg,
                         kCompares.at(static_cast<std::size_t>(test.op)), cppNumber(test.value),
                         test.mask);
  }
  return fmt::format("{{Sys::{}, Fit::{}, {:#b}{}}},", callInfo(*leaf.call).name,
                     leaf.isUnconditional ? "Surely" : "Maybe", leaf.reads,
                     tests.empty() ? "" : fmt::format(", {}, {{{{{}}}}}", condition.size(), tests));
}

std::vector<std::string> stepsOf(const RulePlan& plan, std::size_t index) {
  std::vector<std::string> rows;
  for (std::size_t i = 0; i < plan.rule->steps.size(); ++i) {
    std::string row = fmt::format("{{static_cast<Match>(&Spec::{})", stepName(index, i));
    if (plan.automaton) {
      const Step& step = plan.rule->steps[i];
      const Automaton::Transition& transition = plan.automaton->transitions[i];
      row += fmt::format(
          ", /*isNegated*/ {}, /*usesKnown*/ {}, /*isLast*/ {}, /*next*/ {:#b}, /*kept*/ {:#b}",
          step.isNegated, !step.inputs.empty(), transition.isLast, transition.next,
          transition.kept);
    }
    rows.push_back(row + "},");
  }
  return rows;
}

// Returns the code that refers to it; C++ has no empty array.
std::string emitArray(CodeWriter& out, std::string_view type, const std::string& name,
                      const std::vector<std::string>& rows) {
  if (rows.empty()) {
    return "{}";
  }
  out.open(fmt::format("constexpr {} {}[] =", type, name));
  for (const std::string& row : rows) {
    out.line(row);
  }
  out.close("};");
  return name;
}

}  // namespace

std::string stepName(std::size_t rule, std::size_t step) {
  return fmt::format("rule{}_step{}", rule + 1, step);
}

std::string actionName(std::size_t rule) { return fmt::format("rule{}_action", rule + 1); }

std::string moveName(std::size_t rule) { return fmt::format("rule{}_move", rule + 1); }

std::string familyName(std::size_t family) { return fmt::format("family{}", family + 1); }

std::vector<std::string> triggersOf(const RulePlan& plan) {
  std::vector<std::string> rows;
  std::set<std::string> seen;
  for (const Leaf& leaf : plan.leaves) {
    for (const Condition& condition : leaf.tests) {
      if (std::string row = cppTrigger(leaf, condition); seen.insert(row).second) {
        rows.push_back(std::move(row));
      }
    }
  }
  return rows;
}

std::string_view powerOf(const Rule& rule) {
  if ((rule.effects & (Acts | CallsHelper)) != 0) {
    return "Acts";
  }
  if ((rule.effects & WritesState) != 0) {
    return "Remembers";
  }
  return rule.body->body.empty() ? "Nothing" : "Logs";
}

void emitRuleTables(CodeWriter& out, const std::vector<RulePlan>& plans,
                    const std::set<std::size_t>& judgingMoves) {
  constexpr std::array<std::string_view, 6> kForms{"On",      "After",    "Instead",
                                                   "Default", "Sequence", "SharedSequence"};
  out.line();
  out.line("using Fit = Trigger::Fit;");
  out.line("using Match = decltype(Step::match);");
  out.line("using Run = decltype(Rule::run);");
  out.line("using Judge = decltype(Rule::judgeMove);");
  std::vector<std::string> rules;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const RulePlan& plan = plans[i];
    const Rule& rule = *plan.rule;
    out.line();
    const std::string triggers =
        emitArray(out, "Trigger", fmt::format("kTriggers{}", i + 1), triggersOf(plan));
    const std::string steps =
        emitArray(out, "Step", fmt::format("kSteps{}", i + 1), stepsOf(plan, i));
    rules.push_back(fmt::format(
        "{{Rule::Form::{}, {{{}, {}}}, Rule::Power::{}, {}, {}, {:#b}, {:#b}, "
        "static_cast<Run>(&Spec::{}){}}},",
        kForms.at(static_cast<std::size_t>(rule.form)), quoteForCpp(rule.where.file->baseName()),
        rule.where.line(), powerOf(rule), triggers, steps,
        plan.automaton ? plan.automaton->first : 1, slotsOf(rule.usedByBody), actionName(i),
        judgingMoves.contains(i) ? fmt::format(", static_cast<Judge>(&Spec::{})", moveName(i))
                                 : ""));
  }
  out.line();
  emitArray(out, "Rule", "kRules", rules);
}

void emitFamilyTables(CodeWriter& out, const std::vector<RuleFamily>& families) {
  std::vector<std::string> rows;
  for (std::size_t i = 0; i < families.size(); ++i) {
    std::vector<std::string> members;
    for (const auto& [rule, name, coversContents] : families[i].members) {
      members.push_back(
          fmt::format("{{&kRules[{}], {}sv, {}}},", rule, quoteForCpp(name), coversContents));
    }
    rows.push_back(
        fmt::format("{{static_cast<Match>(&Spec::{}), {}, {}}},", familyName(i), families[i].slot,
                    emitArray(out, "Family::Member", fmt::format("kMembers{}", i + 1), members)));
  }
  emitArray(out, "Family", "kFamilies", rows);
}

}  // namespace chaperone::specc
