#pragma once

#include "chaperone/call_table.h"

// Calls that a supervisor makes in the program: Task::makeCall().

namespace chaperone {

class Task;

// Throws ArgumentError unless the thread is at a point to which an Injector can bring it back.
void requireInjectable(Task& task, Sys call);

}  // namespace chaperone
