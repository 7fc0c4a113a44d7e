#pragma once

#include "arch/linux/task/tree.h"

// Becomes the tracer of the first process. Both throw an Error that says why they could not.

namespace chaperone {

// It has one thread, and its filter will stop for `filtered`.
Task& seizeLauncher(Tree& tree, int pid, const Subscription& filtered);

// All of its threads. With no filter, each is stepped through every call once it is interrupted.
Task& seizeRunning(Tree& tree, int pid);

// At an exec. The filter would fail every call of such a program, its exit too.
void killIfOfUnknownAbi(Task& task);

// Makes a stopped thread stop again just before it ends.
void traceEnd(Task& task);

// For a thread that has just been seized, and that will not come to its next call by itself.
void noticeIfStuck(const Task& thread);

}  // namespace chaperone
