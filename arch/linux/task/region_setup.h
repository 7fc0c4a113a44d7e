#pragma once

#include "arch/linux/task/lock_region.h"

// Gives a process its LockRegion. The thread is stopped at a call's entry.

namespace chaperone {

class Injector;

class Task;

// For a confined tree, at the first call after an exec. A failure is kept for regionOf().
void installFixedRegion(Task& task);

// Outside a confined tree, the region is made on first use, wherever the kernel puts it. Throws
// ArgumentError if there is none.
LockRegion& regionOf(Task& task);

// A zero-filled slot of it, until the current call ends. Throws ArgumentError.
Slot stage(Task& task, std::size_t size);

// Has the thread make an empty memory file that can be sealed. Throws Error.
std::int64_t createMemoryFile(Task& task, Injector& injector);

}  // namespace chaperone
