#pragma once

#include <cstdint>
#include <optional>

#include "chaperone/arguments.h"
#include "chaperone/value.h"

namespace chaperone {

// The members that people look for, or nothing for a structure that has no decoder. Throws
// ArgumentError.
std::optional<Value> describeStruct(const AnyStruct& argument);

Value addressValue(std::uint64_t address);
Value modeValue(std::uint64_t mode);

}  // namespace chaperone
