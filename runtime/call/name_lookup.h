#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "chaperone/arguments.h"
#include "runtime/call/call_state.h"

// Resolves the name in a Path, or in a Unix socket address, by the rules of its call.

namespace chaperone {

// Once the argument is locked, the backend holds the name's meaning.
const Resolution& lookUp(CallState& call, std::size_t index);

// For a lock that comes after the supervisor has seen the resolved name: if that changed in
// between, the verdict rests on nothing, and this throws.
void holdEarlierLookup(CallState& call, std::size_t index);

// For a name that is wanted only at the exit: if the call is a probe, which changes nothing, puts
// the lookup off until every entry handler has run.
bool resolveProbeLast(const Path& path);

// When the call is about to run: its result, if it only asks about a name that a supervisor wants
// looked up, and our own lookup can stand in for the kernel's. That spares it the stop at its exit.
std::optional<std::int64_t> answerProbe(CallState& call);

}  // namespace chaperone
