#pragma once

#include <span>
#include <vector>

#include "chaperone/subscription.h"

// Makes a running process stop for more calls than its filter was built for. Its threads are
// first stepped through every call with PTRACE_SYSCALL, which always works; a further filter then
// ends that where it can.

namespace chaperone {

class Task;
struct ThreadGroup;

// Afterwards each thread is stopped, or will stop before it runs another instruction, and is busy
// with none of these calls. Throws ArgumentError if one still is after some seconds.
void haltThreads(std::span<Task* const> threads, const Subscription& calls);

// Its two halves.
std::vector<Task*> findStragglers(std::span<Task* const> threads, const Subscription& calls);
void requireNoStragglers(std::span<Task* const> stragglers);

// The process's threads will stop for these calls from their next stop on. False if they did so
// already.
bool addUnfiltered(ThreadGroup& group, const Subscription& calls);

// Afterwards no thread of the process can make one of these calls unseen, or is busy with one.
// Throws ArgumentError.
void watchCalls(ThreadGroup& group, const Subscription& calls);

// At the entry of a call: adds the filter that lets the process run without stepping.
void completeFilter(Task& task);

}  // namespace chaperone
