#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "runtime/spec/session.h"

namespace chaperone::spec {

// Runs a spec's rules for the entry or the exit of one call, or for one moment.
class RuleRunner {
 public:
  RuleRunner(Session& session, SpecSupervisor& supervisor, const Call& call);
  RuleRunner(Session& session, SpecSupervisor& supervisor, Moment moment);

  // Leaves in the session's `pending` what the call adds to the sequences' histories.
  void enter(const Histories& own);
  void pass(const Histories& own);  // the same, for a moment
  void carryOut() { runAll(Rule::Form::Instead); }
  void leave() { runAll(Rule::Form::After); }

 private:
  template <class Work>
  void attempt(const Rule& rule, Work work);
  void fault(const char* cause);
  void runAll(Rule::Form form);
  void prepareExit();
  [[nodiscard]] bool isAtEntry() const { return call_ && !call_->hasResult(); }

  // Each of these returns whether a rule has matched the call.
  bool runAtEntry(const Rule& rule, const Histories& own, bool isMatched);
  bool runKeyed(const Rule* first, const Rule* limit);
  bool runSingle(const Rule& rule);
  bool runSequence(const Rule& rule, const Histories& histories);

  // Returns for how many different rows `when` held, and for how many it did not.
  std::pair<int, int> runAction(const Rule& rule, std::span<const Row> rows);

  Session* session_;
  SpecSupervisor* supervisor_;
  std::optional<Call> call_;
  std::vector<RuleIndex::Concerned> rules_;
  bool hasFamilies_ = false;
  bool isTooLate_ = false;  // the process has ended
  std::exception_ptr unreadable_;
};

}  // namespace chaperone::spec
