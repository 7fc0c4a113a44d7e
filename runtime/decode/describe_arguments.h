#pragma once

#include <cstdint>

#include "chaperone/value.h"
#include "runtime/call/call_state.h"

// chaperone/call.h declares the rest.

namespace chaperone {

Value describeResult(CallState& call, std::int64_t result);

}  // namespace chaperone
