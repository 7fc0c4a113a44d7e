#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "arch/linux/abi/registers.h"
#include "arch/linux/restart/interrupted_call.h"
#include "arch/linux/restart/sleep_clock.h"

namespace chaperone {

class Task;

// Hides the wake-ups that a thread gets only because it is traced: signals that it ignores, and
// our own PTRACE_INTERRUPT. A wait is started again and ended at its original time, and a transfer
// is completed. Supervisors see the further calls as they would any others.
class Resumption {
 public:
  [[nodiscard]] bool isActive() const { return job_ != nullptr; }
  [[nodiscard]] bool isTransferring() const { return job_ && !job_->pieces.empty(); }
  [[nodiscard]] Deadline deadline() const { return job_ ? job_->deadline : Deadline{}; }

  // Call this before a needless wake-up, while the kernel still knows when the sleep began.
  void noteSleep(Task& task);

  // At a PTRACE_EVENT_STOP, or at a signal that the program will not get or will ignore.
  void afterNeedlessWakeUp(Task& task);
  // At a signal that it will handle or die of: the call ends as it would have untraced.
  void afterSignal(Task& task);
  void afterJobControlStop(Task& task);

  // Whether the thread's last call failed or may have stopped short.
  static bool mayBeCutShort(const Task& task);

  // At a PTRACE_SYSCALL entry. True if it changed the registers.
  bool atEntry(Task& task);
  // At an exit: the result for supervisors to see, and then, with theirs, what comes next.
  [[nodiscard]] std::optional<std::int64_t> timedOutResult(std::int64_t result) const;
  void afterExit(Task& task);

  // Wakes the thread if its wait is due.
  void enforceDeadline(Task& task);

 private:
  enum class Phase : std::uint8_t { Rewound, Running, CutShort };

  struct Job {
    Registers outcome;  // what the program sees if we stop here
    const AbiTable* abi;
    Phase phase = Phase::CutShort;
    Pieces pieces;
    Deadline deadline;
    std::int64_t resultAtTimeout = 0;
    bool isDue = false;
  };

  void begin(Task& task);
  [[nodiscard]] Clock::time_point startOfWait(Task& task) const;

  std::unique_ptr<Job> job_;
  std::optional<SleepStart> sleep_;
  std::uint64_t stopsAtSleep_ = 0;
};

}  // namespace chaperone
