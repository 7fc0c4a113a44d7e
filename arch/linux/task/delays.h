#pragma once

#include "arch/linux/task/tree.h"

// Calls that a supervisor has delayed or deferred. Their threads are in a ptrace stop, which only
// SIGKILL ends.

namespace chaperone {

Deadline nextDelayCheck(const Tree& tree);

// Ends the delays of threads that someone is trying to end, so that Ctrl-C works.
void endInterruptedDelays(Tree& tree);

// Whether SIGINT, SIGTERM or the like is on its way to the thread.
bool awaitsEndingSignal(const Task& thread);

}  // namespace chaperone
