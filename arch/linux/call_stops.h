#pragma once

#include <optional>

#include "arch/linux/task/stopped_task.h"
#include "runtime/backend/backend.h"

// The stops at a call's entry and exit.

namespace chaperone {

// What has come of an event.
struct Handled {
  std::optional<StoppedTask> stop;  // unless it has been parked, or ended in another way
  std::optional<Stop> report;       // for the runtime, before the thread goes on
};

// The thread is at the entry afterwards, and its stop must go to handleCallStop().
void beginNotifiedCall(Task& task, const Notification& notification);

// Whether this stop belongs to a call.
bool isCallStop(const StoppedTask& stop);
Handled handleCallStop(StoppedTask stop);

// Once the runtime has had its say, and before the thread resumes.
void concludeEntry(Task& task);

// For a call whose entry will be handled again.
void forsakeCall(Task& task);
void concludeExit(Task& task);

// At the end of a thread whose call has had no exit.
void concludeKilledCall(Task& task);

}  // namespace chaperone
