#pragma once

#include "chaperone/setup.h"
#include "chaperone/subscription.h"
#include "runtime/backend/raw_call.h"

// Keeps the histories of space_history.h up to date, in processes whose memory is watched.

namespace chaperone {

class Task;

// The calls that must stop for it.
Subscription callsFor(MemoryWatch watch);

// As Tracee::watchMemory().
void watchMemory(Task& task, MemoryWatch watch);

// At the parent's fork or clone event.
void inheritHistory(Task& parent, Task& child);

// Just before a call runs.
void recordCall(Task& task, const RawCall& call);

}  // namespace chaperone
