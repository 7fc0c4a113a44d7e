#pragma once

#include <cstdint>
#include <span>

#include "arch/linux/task/task.h"
#include "chaperone/call_argument.h"

namespace chaperone {

// A call that a supervisor makes in the program, as RtIfc::makeCall().
std::int64_t makeCall(Task& task, Sys id, std::span<const CallArgument> arguments);

}  // namespace chaperone
