#pragma once

#include <cstdint>

#include "runtime/call/call_state.h"

namespace chaperone {

// The call that the kernel is to run: locked and replaced values are copied to where the program
// cannot write, and the pointers lead there. Throws ArgumentError.
RawCall stageArguments(CallState& call);

// Whether the kernel's result differs from what the program expects of its own call.
bool needsResultMending(CallState& call);
std::int64_t mendResult(CallState& call, std::int64_t result);

}  // namespace chaperone
