#pragma once

#include <cstdint>
#include <optional>

#include "arch/linux/path/path_resolver.h"
#include "runtime/backend/raw_call.h"

// A probe changes nothing. If the monitor's own lookup has the outcome that the thread's would
// have, we can give that answer at the entry, and the call needs no stop at its exit.

namespace chaperone {

class Task;

// What the walk must bring back for this probe.
WalkNeeds needsOfProbe(const RawCall& probe);

// Fills in the probe's buffer and returns its result, or leaves the call to the kernel.
std::optional<std::int64_t> answerFromWalk(Task& task, const RawCall& probe, const PathQuery& query,
                                           const PathWalk& walk);

}  // namespace chaperone
