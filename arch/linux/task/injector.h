#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include "arch/linux/task/task.h"

namespace chaperone {

// Why a call of ours has no result. That is never an errno, which would pass for the kernel's.
enum class InjectionFailure : std::uint8_t { ThreadDied, NotInAbi, OwnFilterObjects };

std::string_view describe(InjectionFailure failure);

// What denies the thread's own call, which needed ours.
ArgumentError injectionError(Sys call, InjectionFailure failure);

class InjectedCall {
 public:
  InjectedCall(Sys id, std::variant<std::int64_t, InjectionFailure> outcome)
      : id_(id), outcome_(outcome) {}

  // The kernel's, which may be an errno.
  [[nodiscard]] std::optional<std::int64_t> result() const;
  [[nodiscard]] bool gave(std::int64_t expected) const { return result() == expected; }

  // Throws injectionError().
  [[nodiscard]] std::int64_t resultOrThrow() const;

 private:
  Sys id_;
  std::variant<std::int64_t, InjectionFailure> outcome_;
};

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

  InjectedCall call(Sys id, const ArgValues& args);

  // For a thread that has just left its call unrun: it goes back to the stop at the filter.
  void reenter();

  // Why call() would run nothing in a thread that lives.
  [[nodiscard]] std::optional<InjectionFailure> objectionTo(Sys id, const ArgValues& args) const;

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

// Throws ArgumentError unless the thread is at a point to which an Injector can bring it back.
void requireInjectable(Task& task, Sys call);

[[noreturn]] void refuseToInject(Sys call, std::string_view cause);

// The thread has not come to the stop that we led it to, but to `instead`, or to none.
void loseThread(Task& task, const std::optional<WaitEvent>& instead);

// Whether the program's own filters would all let this call through.
bool ownFiltersAllow(const Task& task, const seccomp_data& call);

}  // namespace chaperone
