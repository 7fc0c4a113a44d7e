#pragma once

#include "arch/linux/report/kernel_features.h"

namespace chaperone {

// Whether the kernel clears its own memory when that is freed.
Feature probeInitOnFree();

}  // namespace chaperone
