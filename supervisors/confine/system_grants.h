#pragma once

#include "file_policy.h"

namespace confine {

// What every command may use with no rule: the system's programs, settings and plain devices.
void grantSystem(FilePolicy& files);

}  // namespace confine
