#pragma once

#include <vector>

#include "specc/plan.h"

namespace chaperone::specc {

// A program can do the same thing through another call, as with openat for open.
void warnOfMissedSiblings(const std::vector<RulePlan>& plans, Diagnostics& diagnostics);

}  // namespace chaperone::specc
