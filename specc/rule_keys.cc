#include "specc/rule_keys.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "specc/table_emitter.h"

namespace chaperone::specc {
namespace {

// Fewer rules are as quickly tried one by one.
constexpr std::size_t kSmallestFamily = 4;

struct Key {
  const Variable* path;
  std::string name;
  bool coversContents;
};

// The comparison that runs first in a condition, if the condition cannot hold without it.
std::optional<Key> keyOf(const Expr& condition) {
  if (condition.builtin == nullptr || condition.operands.size() != 2) {
    return std::nullopt;
  }
  const Expr* path = condition.operands[0];
  const Expr* name = condition.operands[1];
  if (condition.text == "&&") {
    return keyOf(*path);
  }
  if (condition.text == "==" && path->form == Expr::Form::String) {
    std::swap(path, name);
  }
  // A glob that can match anywhere has no directory to be found by.
  const bool isAnchored =
      name->text.find('/') != std::string::npos && !name->text.starts_with("**/");
  const bool coversContents =
      condition.text == "isInDir" || (condition.text == "matches" && isAnchored);
  if ((condition.text != "==" && !coversContents) || name->form != Expr::Form::String ||
      path->form != Expr::Form::Name || !path->type.is(Kind::Path) || path->variable == nullptr ||
      path->variable->storage != Variable::Storage::Bound) {
    return std::nullopt;
  }
  return Key{path->variable, name->text, coversContents};
}

std::optional<Key> keyOf(const Rule& rule) {
  if (rule.form != Rule::Form::On) {
    return std::nullopt;
  }
  const Step& step = rule.steps.front();
  const Expr* first = rule.when;
  for (const Alternative& alternative : step.alternatives) {
    if (!alternative.computed.empty()) {
      return std::nullopt;
    }
    if (!alternative.conditions.empty()) {
      first = step.alternatives.size() == 1 ? alternative.conditions.front() : nullptr;
    }
  }
  std::optional<Key> key = first != nullptr ? keyOf(*first) : std::nullopt;
  const bool isOutput = key && std::ranges::find(step.outputs, key->path) != step.outputs.end();
  return isOutput ? key : std::nullopt;
}

// Equal for two rules that stop the same calls, lock alike, and take the path from the same place.
std::string signatureOf(const RulePlan& plan, const Key& key) {
  std::string signature =
      fmt::format("{} {}", powerOf(*plan.rule), fmt::join(triggersOf(plan), ""));
  for (const Alternative& alternative : plan.rule->steps.front().alternatives) {
    signature += fmt::format("|{} {}", fmt::ptr(alternative.event),
                             alternative.call ? callInfo(*alternative.call).name : "");
    for (const auto& [variable, from, view] : alternative.bindings) {
      signature += fmt::format(",{} {} {}", variable == key.path, from, static_cast<int>(view));
    }
  }
  return signature;
}

}  // namespace

std::vector<RuleFamily> findFamilies(const std::vector<RulePlan>& plans) {
  std::vector<RuleFamily> families;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const std::optional<Key> key = keyOf(*plans[i].rule);
    if (!key || std::ranges::any_of(plans[i].leaves,
                                    [](const Leaf& leaf) { return leaf.moment != nullptr; })) {
      continue;
    }
    const auto [place, isNew] = places.try_emplace(signatureOf(plans[i], *key), families.size());
    if (isNew) {
      families.push_back({plans[i].rule->steps.front(), key->path->slot});
      for (Alternative& alternative : families.back().step.alternatives) {
        alternative.conditions.clear();
      }
    }
    families[place->second].members.push_back({i, key->name, key->coversContents});
  }
  std::erase_if(families,
                [](const RuleFamily& family) { return family.members.size() < kSmallestFamily; });
  return families;
}

}  // namespace chaperone::specc
