#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "arch/linux/abi/call_stop.h"
#include "arch/linux/abi/spelled_call.h"
#include "arch/linux/task/exit_actions.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// How much of the Gate a call needs, from least to most.
enum class GateAccess : std::uint8_t {
  None,
  Lookup,
  Change,
  Pause,  // as Change, and no other thread gets past any stop
};

// What the verdict on a call rests on, which the Gate must keep still.
struct GateClaim {
  GateAccess access = GateAccess::None;
  bool usesName = false;  // and not only descriptors and ids
  std::vector<int> ids;

  void require(GateAccess needed) { access = std::max(access, needed); }
};

// A thread's call between its entry and, if we need one, its exit.
struct KernelCall {
  enum class Route : std::uint8_t {
    Filter,    // a seccomp stop, or a notification that is still unanswered
    Stepped,   // a PTRACE_SYSCALL stop, which comes before the filter; a seccomp stop may follow
    Notified,  // we have let it run with an interrupt pending, whose stop stands in for its exit
  };

  SpelledCall original;
  Route route = Route::Filter;
  GateClaim claim;
  std::optional<std::int64_t> answer;  // it is skipped, and this is its result
  Deadline delayedUntil;               // it is begun anew then
  ExitActions atExit;
  bool isCheckedForRelease = false;

  [[nodiscard]] bool enteredBeforeFilter() const { return route == Route::Stepped; }
  [[nodiscard]] bool hasChangedRegisters() const { return atExit.has<at_exit::RestoreRegisters>(); }
  [[nodiscard]] bool needsExit() const { return enteredBeforeFilter() || !atExit.isEmpty(); }
};

}  // namespace chaperone
