#pragma once

// Ends a process with a status of our choice, which no signal can do.

namespace chaperone {

class Task;

// Its threads may be running.
void forceExit(Task& thread, int status);

// At an interrupt's stop. True if the thread's next instruction is now that exit.
bool leadToForcedExit(Task& task);

}  // namespace chaperone
