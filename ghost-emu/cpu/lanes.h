#pragma once

#include <algorithm>
#include <cstdint>

#include "ghost-emu/cpu/instruction.h"
#include "ghost-emu/memory/byte_order.h"

// A register as a vector. Lane 0 is the least significant.

namespace chaperone::ghost {

constexpr U64 laneMask(unsigned width) { return UINT64_MAX >> (64 - width); }

constexpr std::int64_t unsignedLane(U64 vector, unsigned width, unsigned index) {
  return static_cast<std::int64_t>((vector >> (index * width)) & laneMask(width));
}

constexpr std::int64_t signedLane(U64 vector, unsigned width, unsigned index) {
  return signExtend(vector >> (index * width), width);
}

constexpr std::int64_t saturate(std::int64_t value, unsigned width, bool isSigned) {
  const auto most = static_cast<std::int64_t>(laneMask(isSigned ? width - 1 : width));
  return std::clamp(value, isSigned ? -most - 1 : 0, most);
}

// Lane N of the result is `lane(N)`.
template <class Lane>
constexpr U64 fromLanes(unsigned width, unsigned count, Lane lane) {
  U64 vector = 0;
  for (unsigned index = 0; index < count; ++index) {
    vector |= (static_cast<U64>(lane(index)) & laneMask(width)) << (index * width);
  }
  return vector;
}

}  // namespace chaperone::ghost
