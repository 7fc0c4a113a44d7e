#pragma once

#include <optional>

#include "arch/linux/task/task.h"
#include "arch/linux/task/waiter.h"
#include "runtime/backend/backend.h"

// The stops at a call's entry and exit.

namespace chaperone {

struct CallStopOutcome {
  bool isHeld = false;  // it stays stopped, and must not be resumed
  bool isExit = false;
  std::optional<Stop> report;
};

CallStopOutcome handleCallStop(Task& task, const WaitEvent& event);

// Once the runtime has had its say, and before the thread resumes.
void concludeEntry(Task& task);
void concludeExit(Task& task);

}  // namespace chaperone
