#pragma once

#include <cstddef>

#include "arch/linux/abi/stub_layout.h"
#include "chaperone/subscription.h"

namespace chaperone {

// What the stub must copy for each of the `wanted` calls that can be recorded exactly. Of a buffer,
// that is its first `bytes`.
stub::Plans makePlans(const Subscription& wanted, std::size_t bytes);

// The calls that the stub then makes: the program's, and its own.
Subscription callsOfStub(const stub::Plans& plans);

}  // namespace chaperone
