#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "runtime/call/call_state.h"
#include "runtime/log/record.h"

namespace chaperone {

// Adds a call's name, arguments, path and result. `answer` is the result of a call that won't run.
void addCall(Record& record, CallState& call, std::size_t bufferLimit,
             std::optional<std::int64_t> answer);

}  // namespace chaperone
