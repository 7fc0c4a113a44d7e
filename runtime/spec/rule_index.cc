#include "runtime/spec/rule_index.h"

#include <algorithm>

#include "runtime/call/name_guard.h"

namespace chaperone::spec {
namespace {

using Form = Rule::Form;
using Power = Rule::Power;

std::span<const ArgTest> testsOf(const Trigger& trigger) {
  return std::span(trigger.tests).first(trigger.testCount);
}

}  // namespace

void RuleIndex::addFamily(KeyedRules family) {
  families_.push_back(std::move(family));
  for (const Rule* member : families_.back().members()) {
    familyOf_[member] = &families_.back();
  }
}

void RuleIndex::add(const Rule& rule) {
  const auto found = familyOf_.find(&rule);
  const KeyedRules* family = found != familyOf_.end() ? found->second : nullptr;
  if (family != nullptr && family->members().front() != &rule) {
    return;
  }
  for (const Trigger& trigger : rule.triggers) {
    if (trigger.moment != Moment::None) {
      std::vector<Concerned>& rules = moments_[trigger.moment];
      if (rules.empty() || rules.back().rule != &rule) {
        rules.push_back({&rule, 0, nullptr});
      }
      continue;
    }
    if (trigger.fit != Trigger::Fit::EveryCall) {
      entries_[static_cast<std::size_t>(trigger.call)].push_back({&rule, &trigger, family});
      continue;
    }
    for (const CallInfo& call : callTable()) {
      // The first is the kernel's way to go on with a call that was allowed. For the second, a
      // confined program gets ENOSYS, which lets it fall back to a call that we know.
      if (call.id != Sys::restart_syscall && (call.id != Sys::unknown || !confines_)) {
        entries_[static_cast<std::size_t>(call.id)].push_back({&rule, &trigger, family});
      }
    }
  }
}

void RuleIndex::build(std::span<const Rule> rules, Setup& setup) {
  rules_ = rules;
  for (const Rule& rule : rules) {
    confines_ = confines_ || (rule.power == Power::Acts && setup.role() == Role::Confine);
    defaultPower_ =
        rule.form == Form::Default ? std::max(defaultPower_, rule.power) : defaultPower_;
  }
  entries_.resize(kSysCount);
  for (const bool isDefault : {false, true}) {
    for (const Rule& rule : rules) {
      if ((rule.form == Form::Default) == isDefault) {
        add(rule);
      }
    }
  }

  setup.setRole(confines_ ? Role::Confine : Role::Intervene);
  setup.entries() = setup.exits() = {};
  for (const Rule& rule : rules) {
    if (confines_ && rule.judgeMove != nullptr) {
      nameRules_.push_back(&rule);
    }
  }
  if (!nameRules_.empty()) {
    setup.entries().add(namingCalls());
    setup.refuseDetachedFiles();
  }
  setup.hideVdso(false);
  for (const CallInfo& call : callTable()) {
    for (const Entry& entry : entries_[static_cast<std::size_t>(call.id)]) {
      if (needsStop(call.id, entry)) {
        const Condition condition(testsOf(*entry.trigger).begin(), testsOf(*entry.trigger).end());
        setup.entries().add(call.id, condition);
        if (call.has(Effect::StopVdso) && entry.trigger->fit != Trigger::Fit::EveryCall) {
          setup.hideVdso(true);
        }
        if (entry.rule->form == Form::After) {
          setup.exits().add(call.id, condition);
        }
      }
    }
  }
}

// What an allow-list allows outright never stops.
bool RuleIndex::needsStop(Sys call, const Entry& entry) const {
  const Rule& rule = *entry.rule;
  if (rule.form != Form::Default) {
    return rule.power != Power::Nothing ||
           (rule.form >= Form::Sequence && defaultPower_ != Power::Nothing);
  }
  return rule.power != Power::Nothing &&
         std::ranges::none_of(entries_[static_cast<std::size_t>(call)], [](const Entry& other) {
           return other.rule->form == Form::On && other.trigger->fit == Trigger::Fit::Surely;
         });
}

std::vector<RuleIndex::Concerned> RuleIndex::rulesFor(const Call& call) const {
  const auto holds = [&](const ArgTest& test) {
    ArgValues values{};
    values.at(test.arg) = call.value(test.arg);
    return test.holds(values);
  };
  std::vector<Concerned> rules;
  for (const auto& [rule, trigger, family] : entries_[static_cast<std::size_t>(call.id())]) {
    if (!std::ranges::all_of(testsOf(*trigger), holds)) {
      continue;
    }
    if (rules.empty() || rules.back().rule != rule) {
      rules.push_back({rule, 0, family});
    }
    rules.back().reads |= trigger->reads;
  }
  return rules;
}

std::vector<RuleIndex::Concerned> RuleIndex::rulesFor(Moment moment) const {
  return moments_.at(moment);
}

bool RuleIndex::hasEffectAt(Sys call) const {
  return std::ranges::any_of(entries_[static_cast<std::size_t>(call)], [&](const Entry& entry) {
    return entry.trigger->fit != Trigger::Fit::EveryCall &&
           (entry.rule->power >= Power::Remembers ||
            (defaultPower_ >= Power::Remembers && entry.trigger->fit == Trigger::Fit::Maybe));
  });
}

bool RuleIndex::needsLocks(const Rule& rule) const {
  const Power power = rule.form == Form::After ? rule.power : std::max(rule.power, defaultPower_);
  return confines_ && power >= Power::Remembers;
}

}  // namespace chaperone::spec
