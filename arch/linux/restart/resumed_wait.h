#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/task/task.h"

// Tells which wait a restart_syscall(2) stands for.

namespace chaperone {

void noteWaitAtExit(Task& task, std::int64_t result);
void noteWaitAtAttach(Task& task);

// In a restart_syscall. Nothing if the wait was interrupted out of our sight.
std::optional<RawCall> findResumedWait(Task& task);

}  // namespace chaperone
