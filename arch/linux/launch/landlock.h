#pragma once

#include "chaperone/descriptor.h"
#include "chaperone/launch.h"

// Fences, by landlock(7).

namespace chaperone {

// The kernel's version, or 0. CHAPERONE_LANDLOCK_ABI lowers it, to try out what an older kernel
// would do. Throws Error if that is no number.
int landlockAbi();

Fence::Coverage fenceCoverage();

// Both throw Error. Entering takes no_new_privs.
Descriptor buildRuleset(const Fence& fence);
void enterRuleset(const Descriptor& ruleset);

}  // namespace chaperone
