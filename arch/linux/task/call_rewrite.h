#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/task/task.h"

// Puts a verdict into a thread's registers, and takes it out again.

namespace chaperone {

// Makes the kernel run `call` in place of the thread's own. Throws ArgumentError.
void rewriteCall(Task& task, const RawCall& call);
void skipCall(Task& task, std::int64_t result);

// At the exit: the program gets its registers back, and `result` if there is one.
void restoreCall(Task& task, std::optional<std::int64_t> result);

}  // namespace chaperone
