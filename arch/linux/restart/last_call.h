#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/task/task.h"

// Tells, at a signal, which call a thread has just left. Where the kernel forgets that, it is read
// off the registers. Those look the same when a handler has returned to them, so this keeps notes,
// and has the thread stepped until it has moved on.

namespace chaperone::last_call {

// The registers. Their call number is -1 unless the call may still be taken up again.
std::optional<Registers> load(const Task& task);

// The call has ended for good: as the thread stands, or once a signal's handler has run.
void close(Task& task);
void closeForHandler(Task& task);

// At the exit of a call whose first argument the kernel may remember wrongly.
void keepFirstArgument(Task& task, std::uint64_t value);

void atEntry(Task& task);
void afterExit(Task& task);
void atEventStop(Task& task);

}  // namespace chaperone::last_call
