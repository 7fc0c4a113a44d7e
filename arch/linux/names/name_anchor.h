#pragma once

#include "runtime/backend/resolution.h"

// For a name that the gate cannot hold still. The thread looks it up once, into an O_PATH
// descriptor of its own: the anchor. The verdict is on that, and so is the call, whose name becomes
// /proc/thread-self/fd/N. If the call is about an entry, its directory is the anchor.

namespace chaperone {

class Task;

// At a call's entry: a held resolution, with a substitute name if it takes one. Throws
// ArgumentError.
Resolution holdOrAnchor(Task& task, const PathQuery& query);

}  // namespace chaperone
