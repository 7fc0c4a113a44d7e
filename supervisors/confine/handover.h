#pragma once

#include <cstdint>

#include "chaperone/rt_ifc.h"

namespace confine {

// At a call's entry: gives the calling thread a copy of one of our descriptors, under its lowest
// free number. Returns that number, or -errno. No fence has a say in this.
std::int64_t handOver(chaperone::RtIfc& runtime, int fd, bool closesOnExec);

}  // namespace confine
