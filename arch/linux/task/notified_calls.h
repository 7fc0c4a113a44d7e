#pragma once

#include <cstdint>
#include "arch/linux/task/task.h"

// Some calls come as a seccomp notification, which is cheaper than a ptrace stop but gives no
// registers and no result. These functions make up the difference.

namespace chaperone {

bool canUseNotifications();

// Marks a call that is about to meet the filter under ptrace. False if it needs no mark.
bool markForTrace(const Task& task, int number, Registers& registers);

// Before a call goes on from a ptrace stop at its entry, after which the filter always sees it.
void keepUnderTrace(Task& task);

CallStop entryOf(const Notification& notification);

// Brings a notified thread to a ptrace stop at the same entry. Does nothing to any other.
void traceNotifiedCall(Task& task);

// Whether a notification has come in place of the SECCOMP_RET_TRACE of the program's own filter.
bool hasOutrankedOwnFilter(Task& task);

// In place of a ptrace resume. If we need the thread again, it stops as soon as the call returns.
void replyToNotifiedCall(Task& task, bool needsStop);

// At that stop. Nothing if the call must run again, at whose entry the thread then is.
std::optional<std::int64_t> resultOfNotifiedCall(Task& task, int signal);

// At a signal's stop: a call that withdrew its notification must not fail with EINTR.
void restartWithdrawnCall(Task& task);

}  // namespace chaperone
