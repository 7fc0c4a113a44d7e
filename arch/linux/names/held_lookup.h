#pragma once

#include "arch/linux/path/path_resolver.h"

// Lookups for a traced thread. Each throws ArgumentError if the monitor cannot see what the thread
// would.

namespace chaperone {

class Task;

PathWalk walkFor(Task& task, const PathQuery& query, WalkNeeds needs);

// At a call's entry. Unless the walk passes an unsteady link, nothing that the tree does changes
// its outcome until the call has been through the gate.
PathWalk walkAndHold(Task& task, const PathQuery& query);

}  // namespace chaperone
