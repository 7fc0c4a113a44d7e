#include "runtime/spec/rule_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <set>

#include "chaperone/errors.h"

namespace chaperone::spec {

using Form = Rule::Form;

RuleRunner::RuleRunner(Session& session, SpecSupervisor& supervisor, const Call& call)
    : session_(&session),
      supervisor_(&supervisor),
      call_(call),
      rules_(session.index.rulesFor(call)),
      hasFamilies_(
          std::ranges::any_of(rules_, [](const auto& one) { return one.family != nullptr; })) {
  session.begin(supervisor);
  session.locks = std::ranges::any_of(
      rules_, [&](const auto& concerned) { return session.index.needsLocks(*concerned.rule); });
}

RuleRunner::RuleRunner(Session& session, SpecSupervisor& supervisor, Moment moment)
    : session_(&session), supervisor_(&supervisor), rules_(session.index.rulesFor(moment)) {
  session.begin(supervisor);
  isTooLate_ = moment >= Moment::ProcessEnd;
}

void RuleRunner::fault(const char* cause) {
  const std::string message = fmt::format("the rule failed: {}", cause);
  if (isTooLate_ || (isAtEntry() && supervisor_->isDecided())) {
    supervisor_->report({.message = message, .where = session_->where});
  } else if (isAtEntry()) {
    // The program may try again, and the rule must not then take its work as done.
    if (!session_->hasMadeCall) {
      session_->undoChanges();
    }
    supervisor_->abort(EPERM, message, session_->where);
  } else {
    // The call has had its effect, and what the rule should have recorded is lost.
    supervisor_->kill(SIGKILL, message, session_->where);
  }
}

template <class Work>
void RuleRunner::attempt(const Rule& rule, Work work) {
  session_->where = rule.where;
  session_->keepChanges();
  try {
    work();
  } catch (const ArgumentError& error) {
    if (session_->hasMadeCall || isTooLate_) {
      fault(error.what());  // the rule's work is half done
      return;
    }
    if (session_->index.confines() && isAtEntry()) {
      session_->pending.ofRule.clear();
      session_->undoChanges();
      throw;
    }
    // The call runs or has run all the same, so the other rules must see it.
    unreadable_ = std::current_exception();
  } catch (const std::exception& error) {
    fault(error.what());
  }
}

std::pair<int, int> RuleRunner::runAction(const Rule& rule, std::span<const Row> rows) {
  std::pair<int, int> counts;
  std::set<std::string> seen;
  // In a sequence, one value may come from this call in one match and from an earlier call in
  // another.
  const auto identify = [&](const Row& row, SlotSet slots) {
    return rule.form >= Form::Sequence ? valuesOf(row, slots) : identityOf(row, slots);
  };
  for (const Row& row : rows) {
    if (isAtEntry() && supervisor_->isDecided()) {
      break;
    }
    if (rows.size() == 1 || seen.insert(identify(row, rule.used)).second) {
      ++((supervisor_->*rule.run)(row) ? counts.first : counts.second);
    }
  }
  return counts;
}

bool RuleRunner::runSingle(const Rule& rule) {
  Rows rows;
  (supervisor_->*rule.steps.front().match)({}, rows);
  // An exchange renames two files, and an allow-list must allow both.
  const auto [held, failed] = runAction(rule, rows);
  return held > 0 && failed == 0;
}

bool RuleRunner::runSequence(const Rule& rule, const Histories& histories) {
  const auto found = histories.ofRule.find(&rule);
  const Matches none;
  Advance step =
      advance(*supervisor_, rule, found != histories.ofRule.end() ? *found->second : none);
  if (step.history) {
    session_->pending.ofRule[&rule] = std::move(step.history);
  }
  return runAction(rule, step.ended).first > 0;
}

bool RuleRunner::runAtEntry(const Rule& rule, const Histories& own, bool isMatched) {
  attempt(rule, [&] {
    // A faked call is still history, so sequences go on after a verdict.
    if (rule.form >= Form::Sequence) {
      isMatched |= runSequence(rule, rule.form == Form::Sequence ? own : session_->sharedHistories);
    } else if (rule.form == Form::On && !supervisor_->isDecided()) {
      isMatched |= runSingle(rule);
    } else if (rule.form == Form::Instead) {
      supervisor_->call().askLastWord();
    } else if (rule.form == Form::Default && !isMatched) {
      runAction(rule, {{Row{}}});
    }
  });
  return isMatched;
}

// Asks anew after each rule, which may have changed the path.
bool RuleRunner::runKeyed(const Rule* first, const Rule* limit) {
  bool isMatched = false;
  while (hasFamilies_ && !supervisor_->isDecided()) {
    const Rule* rule = limit;
    for (const auto& concerned : rules_) {
      rule = concerned.family != nullptr ? concerned.family->next(*supervisor_, first, rule) : rule;
    }
    if (rule == limit) {
      break;
    }
    attempt(*rule, [&] { isMatched |= runSingle(*rule); });
    first = rule + 1;
  }
  return isMatched;
}

void RuleRunner::enter(const Histories& own) {
  session_->atEntry.erase(supervisor_->tid());
  session_->promisedCount.reset();
  session_->pending.ofRule.clear();

  bool isMatched = false;
  const std::span<const Rule> all = session_->index.rules();
  const Rule* const end = std::to_address(all.end());
  const Rule* first = all.data();  // of the keyed rules that are still to come
  for (const auto& [rule, reads, family] : rules_) {
    if (family == nullptr) {
      const Rule* limit = rule->form == Form::Default ? end : rule;
      isMatched |= runKeyed(std::exchange(first, limit), limit);
      isMatched = runAtEntry(*rule, own, isMatched);
    }
  }
  runKeyed(first, end);
  prepareExit();
  if (unreadable_) {
    std::rethrow_exception(unreadable_);
  }
}

void RuleRunner::prepareExit() {
  bool hasAfterRule = false;
  for (const auto& concerned : rules_) {
    const Rule& rule = *concerned.rule;
    if (rule.form != Form::After) {
      continue;
    }
    hasAfterRule = true;
    for (std::size_t index = 0; index < kMaxArgs; ++index) {
      if (((concerned.reads >> index) & 1) != 0 && !supervisor_->isDecided()) {
        attempt(rule, [&] { prepareForExit(session_->argument(index)); });
      }
    }
    // The match makes the session note what the exit can no longer find out.
    if ((concerned.reads & Trigger::kComputes) != 0 && !supervisor_->isDecided()) {
      Rows rows;
      attempt(rule, [&] { (supervisor_->*rule.steps.front().match)({}, rows); });
    }
  }
  if (!hasAfterRule) {
    session_->atEntry.erase(supervisor_->tid());
  }
}

void RuleRunner::pass(const Histories& own) {
  session_->pending.ofRule.clear();
  for (const auto& concerned : rules_) {
    runAtEntry(*concerned.rule, own, true);
  }
  if (unreadable_) {
    std::rethrow_exception(unreadable_);
  }
}

void RuleRunner::runAll(Form form) {
  for (const auto& concerned : rules_) {
    if (concerned.rule->form == form) {
      attempt(*concerned.rule, [&] { runSingle(*concerned.rule); });
    }
  }
  if (form == Form::After) {
    session_->atEntry.erase(supervisor_->tid());
  }
  if (unreadable_) {
    std::rethrow_exception(unreadable_);
  }
}

}  // namespace chaperone::spec
