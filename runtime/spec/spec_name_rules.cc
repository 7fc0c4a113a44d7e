#include "runtime/spec/spec_name_rules.h"

#include <algorithm>
#include <exception>

namespace chaperone::spec {
namespace {

// A second name is no way round a rule on removing or renaming the first.
bool looksOnlyAtEntries(const Rule& rule) {
  return std::ranges::all_of(rule.triggers, [](const Trigger& trigger) {
    return trigger.moment == Moment::None &&
           callInfo(trigger.call)
               .has(Effect::NamesRemove | Effect::NamesRename | Effect::NamesMkdir);
  });
}

// It would judge the removal of a name, and does not see the rename that comes to the same.
bool guardsEntries(const Rule& rule) {
  const auto sees = [&](Sys call) {
    return std::ranges::count(rule.triggers, call, &Trigger::call) > 0;
  };
  return sees(Sys::unlinkat) && !sees(Sys::renameat2);
}

void addKeptNames(std::set<std::string>& names, const Histories& histories, const Rule* rule) {
  if (const auto found = histories.ofRule.find(rule); found != histories.ofRule.end()) {
    for (const auto& match : *found->second) {
      for (const auto& [slot, source] : match->variables) {
        names.insert(contentOf(source).text);
      }
    }
  }
}

}  // namespace

std::optional<Where> SpecNameRules::findEscaped(const NameChange& change) {
  const std::size_t sourceCount = session_->sources.size();
  change_ = &change;
  escaped_ = nullptr;
  isInside = change.insideSize > 0;
  replaces = change.replaces;
  session_->move = {change.from.substr(0, change.from.size() - change.insideSize),
                    change.to.substr(0, change.to.size() - change.insideSize)};
  from = Arg(session_->addFixed(fileContent(change.from, std::nullopt)));
  to = Arg(session_->addFixed(fileContent(change.to, std::nullopt)));
  if (session_->traits.testsOwnState) {
    // It is often a child, such as mv, that renames what its parent remembers.
    std::ranges::for_each(session_->copies, [&](SpecSupervisor* copy) { ask(*copy); });
  } else {
    ask(*session_->supervisor);
  }
  session_->move.reset();
  while (session_->sources.size() > sourceCount) {
    session_->sources.pop_back();
  }
  return escaped_ != nullptr ? std::optional(escaped_->where) : std::nullopt;
}

void SpecNameRules::ask(SpecSupervisor& copy) {
  allowLists_.clear();
  for (const Rule* rule : session_->index.nameRules()) {
    rule_ = rule;
    try {
      if (escaped_ == nullptr && !(change_->isLink && looksOnlyAtEntries(*rule))) {
        (copy.*rule->judgeMove)(*this);
      }
    } catch (const std::exception&) {
      escape();  // there is no telling
    }
  }
  for (const auto& [group, list] : allowLists_) {
    rule_ = list.changed;
    restricts(!list.allowed, list.judgesWrites);
  }
}

bool SpecNameRules::canTellApart(const std::string& first, const std::string& second) {
  return session_->traits.testsAnyName || session_->names.canTellApart(first, second);
}

void SpecNameRules::restricts(Shift when, bool judgesWrites) {
  // A rule on a file goes by the name that a symbolic link leads to, wherever that link lies.
  const bool canLeave = !change_->isSymlink || (rule_ != nullptr && guardsEntries(*rule_));
  if ((canLeave && when.canBe(true, false)) || (judgesWrites && when.canBe(false, true))) {
    escape();
  }
}

void SpecNameRules::allows(std::size_t group, Shift when, bool judgesWrites) {
  AllowList& list = allowLists_[group];
  list.allowed = list.allowed | when;
  list.judgesWrites = judgesWrites;
  if (when.canBe(true, false) || when.canBe(false, true)) {
    list.changed = rule_;
  }
}

void SpecNameRules::remembers(Shift when) {
  if (change_->isLink && (when.before() || when.after())) {
    escape();
  }
}

Shift SpecNameRules::isKept() {
  if (change_->isLink) {
    return Shift::anything();  // either name may be kept later
  }
  const auto [place, isNew] = keptNames_.try_emplace(rule_);
  std::set<std::string>& names = place->second;
  if (isNew) {
    addKeptNames(names, session_->sharedHistories, rule_);
    for (const SpecSupervisor* copy : session_->copies) {
      addKeptNames(names, *copy->histories_, rule_);
    }
  }
  return Shift(false, false) + Shift(names.contains(change_->from), names.contains(change_->to));
}

}  // namespace chaperone::spec
