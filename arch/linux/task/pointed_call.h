#pragma once

#include <optional>

#include "arch/linux/abi/registers.h"

// Calls of ours in a thread that is stopped outside any call, where an Injector cannot start.

namespace chaperone {

class Task;

// The registers with which the thread's next instruction is this call. Nothing if it has no
// instruction for that, if a filter of its own objects, or if it has died.
std::optional<Registers> registersForCall(Task& task, Sys id, const ArgRegisters& arguments);

}  // namespace chaperone
