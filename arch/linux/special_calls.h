#pragma once

#include <cstdint>
#include <optional>

#include "chaperone/subscription.h"
#include "runtime/backend/raw_call.h"

// The few calls that the backend must know about for its own sake.

namespace chaperone {

class Task;

Subscription specialCalls();

// Just before the call runs. A result means that it has been carried out in another way.
std::optional<std::int64_t> prepareSpecialCall(Task& task, RawCall& call);

// Before we let a signal reach the thread's process, in case it is ignored and a wait must resume.
void expectSignal(Task& target);

}  // namespace chaperone
