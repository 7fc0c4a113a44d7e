#pragma once

#include <optional>
#include <set>
#include <vector>

#include "judge.h"
#include "memory_limit.h"
#include "process_limit.h"
#include "time_limit.h"

namespace confine {

// The limits that the rules set, behind a supervisor's hooks. Of two of a kind, the last counts.
class TreeLimits {
 public:
  explicit TreeLimits(const std::vector<Rule>& rules);  // throws Error

  void addCalls(chaperone::Setup& setup) const;

  // For a call that the sandbox allows. It may get an answer.
  void onEntry(CallContext& context, bool isCommand);
  void onExit(const CallContext& context);

  void onSignal(chaperone::RtIfc& runtime, chaperone::Signal& signal, bool isCommand) const;
  void onFork(int parentPid);
  void onExec(int pid);
  void onProcessEnd(int pid);

  // Returns when to call again, if ever.
  std::optional<Clock::time_point> enforce(chaperone::RtIfc& runtime, const Sandbox& sandbox,
                                           bool isCommand);

  [[nodiscard]] bool needTimer() const { return time_ || memory_; }
  [[nodiscard]] bool haveRefusedProcess() const { return processes_ && processes_->hasBitten(); }
  [[nodiscard]] bool haveEndedTree() const {
    return (time_ && time_->hasBitten()) || (memory_ && memory_->hasBitten());
  }

 private:
  void onForkEntry(CallContext& context);

  std::optional<TimeLimit> time_;
  std::optional<MemoryLimit> memory_;
  std::optional<ProcessLimit> processes_;
  std::set<int> forkingThreads_;
};

}  // namespace confine
