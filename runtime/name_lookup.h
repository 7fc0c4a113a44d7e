#pragma once

#include <cstddef>

#include "runtime/call_state.h"

// Resolves the name in a Path, or in a Unix socket address, by the rules of its call.

namespace chaperone {

// Once the argument is locked, the backend holds the name's meaning.
const Resolution& lookUp(CallState& call, std::size_t index);

// For a lock that comes after the supervisor has seen the resolved name: if that changed in
// between, the verdict rests on nothing, and this throws.
void holdEarlierLookup(CallState& call, std::size_t index);

}  // namespace chaperone
