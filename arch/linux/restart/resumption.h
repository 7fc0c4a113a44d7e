#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/task/task.h"

// Hides the wake-ups that a thread gets only because it is traced: signals that it ignores, and
// our own PTRACE_INTERRUPT. A wait is started again and ended at its original time, and a transfer
// is completed. Supervisors see the further calls as they would any others.

namespace chaperone::resumption {

// At a PTRACE_EVENT_STOP, or at a signal that the program will not get or will ignore.
void afterNeedlessWakeUp(Task& task);
// At a signal that it will handle or die of: the call ends as it would have untraced.
void afterSignal(Task& task);
void afterJobControlStop(Task& task);

// Whether the thread's last call failed or may have stopped short.
bool mayBeCutShort(const Task& task);

// At a PTRACE_SYSCALL entry. True if it changed the registers.
bool atEntry(Task& task);
// At an exit: the result for supervisors to see, and then, with theirs, what comes next.
std::optional<std::int64_t> timedOutResult(const Task& task, std::int64_t result);
void afterExit(Task& task);

// Wakes the thread if its wait is due.
void enforceDeadline(Task& task);

}  // namespace chaperone::resumption
