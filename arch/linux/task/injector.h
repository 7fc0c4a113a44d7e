#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arch/linux/abi/registers.h"
#include "arch/linux/task/kernel_call.h"
#include "arch/linux/task/waiter.h"

namespace chaperone {

class Task;

// Makes a thread that is stopped at a call's entry or exit run calls of ours. When the scope ends,
// the thread is back there. A thread that strays from the plan is killed.
class Injector {
 public:
  explicit Injector(Task& task);
  Injector(const Injector&) = delete;
  Injector(Injector&&) = delete;
  Injector& operator=(const Injector&) = delete;
  Injector& operator=(Injector&&) = delete;
  ~Injector();

  // The call's result. -ESRCH if the thread has died, and -EPERM, with nothing run, where one of
  // the program's own filters would object.
  std::int64_t call(Sys id, const ArgValues& args);

  // For a thread that has just left its call unrun: it goes back to the stop at the filter.
  void reenter();

  // Why call() would run nothing; empty if it would run this.
  [[nodiscard]] std::string_view objectionTo(Sys id, const ArgValues& args) const;

  // Of the thread at its stop; null if it has died.
  [[nodiscard]] Address freeStack() const { return saved_ ? saved_->freeStack() : Address{}; }

 private:
  [[nodiscard]] bool isAllowed(const Registers& registers, const SpelledCall& call) const;
  void takeControl();
  bool enter(Registers registers, int number);
  std::optional<CallStop> runTo(CallStop::Kind kind);

  Task* task_;
  const AbiTable* abi_;
  std::optional<Registers> saved_;
  std::uint64_t savedMask_ = 0;
  bool isAtEntry_;
  bool hasMoved_ = false;
};

// The thread has not come to the stop that we led it to, but to `instead`, or to none.
void loseThread(Task& task, const std::optional<WaitEvent>& instead);

// Whether the program's own filters would all let this call through.
bool ownFiltersAllow(const Task& task, const seccomp_data& call);

}  // namespace chaperone
