#pragma once

#include <span>

#include "chaperone/subscription.h"

namespace chaperone {

// Each of the calls, whatever its arguments.
Subscription subscribeTo(std::span<const Sys> calls);

}  // namespace chaperone
