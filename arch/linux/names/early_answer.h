#pragma once

#include <optional>

#include "runtime/backend/raw_call.h"
#include "runtime/backend/resolution.h"

// A probe changes nothing. If the monitor's own lookup has the outcome that the thread's would
// have, we can give that answer at the entry, and the call needs no stop at its exit.

namespace chaperone {

class Task;

// As Tracee::probe().
std::optional<ProbeOutcome> answerEarly(Task& task, const RawCall& probe, const PathQuery& query);

}  // namespace chaperone
