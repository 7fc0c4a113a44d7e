#pragma once

#include <cstdint>
#include <vector>

#include "chaperone/inspector.h"

// Sets of addresses, as ranges that are in order and do not touch.

namespace chaperone {

using Ranges = std::vector<MemoryRange>;

std::uint64_t pageSize();
std::uint64_t pageFloor(std::uint64_t address);
std::uint64_t pageCeiling(std::uint64_t address);

MemoryRange overlap(MemoryRange first, MemoryRange second);

void include(Ranges& set, MemoryRange range);
Ranges subtract(const Ranges& set, const Ranges& holes);
Ranges intersect(const Ranges& first, const Ranges& second);
std::uint64_t totalSize(const Ranges& set);

}  // namespace chaperone
