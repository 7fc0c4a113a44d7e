#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "arch/linux/kernel_call.h"
#include "arch/linux/registers.h"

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

  // Why call() would run nothing; empty if it would run this.
  [[nodiscard]] std::string_view objectionTo(Sys id, const ArgValues& args) const;

  // Of the thread at its stop; null if it has died.
  [[nodiscard]] Address freeStack() const { return saved_ ? saved_->freeStack() : Address{}; }

 private:
  [[nodiscard]] bool ownFiltersAllow(const Registers& registers, const SpelledCall& call) const;
  bool enter(Registers registers, int number);
  std::optional<CallStop> runTo(CallStop::Kind kind);
  void giveUp();

  Task* task_;
  const AbiTable* abi_;
  std::optional<Registers> saved_;
  std::uint64_t savedMask_ = 0;
  bool isAtEntry_;
  bool hasMoved_ = false;
};

}  // namespace chaperone
