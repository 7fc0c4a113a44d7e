#pragma once

#include <memory>
#include <optional>

#include "arch/linux/task/task.h"
#include "chaperone/inspector.h"

// Finds the memory that a process is about to give back, for Supervisor::onRelease(). These do
// nothing where no supervisor watches for that.

namespace chaperone {

// Once every supervisor has let the call through. May change the arguments of an exec, which the
// kernel must then not read from the old memory.
std::optional<Release> findReleaseByCall(Task& task);

// At a thread's PTRACE_EVENT_EXIT, if it is the last that uses the memory.
std::optional<Release> findReleaseByEnd(Task& task);

// Null unless the thread's stops must be parked for another thread's call.
std::shared_ptr<TentativeRelease> releaseThatHolds(const Task& task);

// Makes sure that the thread will stop at its end. False if it has been killed during the current
// stop and is there already: resuming it would lose that event.
bool isReadyToResume(Task& task);

}  // namespace chaperone
