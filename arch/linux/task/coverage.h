#pragma once

#include <span>

#include "chaperone/subscription.h"

// Makes a running process stop for more calls than its filter was built for. Its threads are
// first stepped through every call with PTRACE_SYSCALL, which always works; a further filter then
// ends that where it can.

namespace chaperone {

class Task;
struct ThreadGroup;
struct Tree;

// Afterwards each thread is stopped, or will stop before it runs another instruction, and is busy
// with none of these calls. If one still is after some seconds, this and the next three functions
// throw ArgumentError.
void haltThreads(std::span<Task* const> threads, const Subscription& calls);

// Afterwards no thread of the process can make one of these calls unseen, or is busy with one.
void watchCalls(ThreadGroup& group, const Subscription& calls);

// For the calls that change what names mean, in the whole tree.
void watchNames(Tree& tree);

// For the calls that change a thread's descriptors, in all threads that share them. True if some
// were unwatched until now.
bool watchDescriptorsOf(Task& caller, int ownerTid);

// At the entry of a call: adds the filter that lets the process run without stepping.
void completeFilter(Task& task);

}  // namespace chaperone
