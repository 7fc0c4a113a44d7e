#pragma once

#include <cstddef>
#include <vector>

#include "chaperone/descriptor.h"
#include "chaperone/inspector.h"

// Reads an open /proc/PID/maps.

namespace chaperone {

// The mappings that overlap a range, whole and in order.
std::vector<Mapping> readMappings(const Descriptor& maps, MemoryRange within);

std::size_t countMappings(const Descriptor& maps);

}  // namespace chaperone
