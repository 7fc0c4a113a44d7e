#pragma once

#include "arch/linux/task/task.h"
#include "chaperone/subscription.h"

// Which calls need the Gate, so that a checked name keeps its meaning until the kernel has looked
// it up.

namespace chaperone {

Subscription nameChangers();

// Before the verdict: what the task's call may turn out to need.
GateAccess gateAccessOf(const Task& task, Sys call);

// After it, for a call that is to run: takes what it does need, until its exit.
void enterGate(Task& task);

// Makes the calls that change what names mean stop, in the whole tree. This and the next two throw
// ArgumentError if a thread is stalled in such a call.
void watchNames(Tree& tree);

// The same for the calls that change a thread's descriptors, in all threads that share them. True
// if some were unwatched until now.
bool watchDescriptorsOf(Task& caller, int ownerTid);

// The task's descriptors keep their meaning until its current call has used them.
void holdDescriptors(Task& task);

// So does this id of a thread. False if it is not in the tree, or is about to leave its thread.
bool holdId(Task& task, int id);

}  // namespace chaperone
