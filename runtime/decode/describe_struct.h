#pragma once

#include <optional>
#include <string_view>

#include "chaperone/arguments.h"
#include "chaperone/value.h"

namespace chaperone {

// The members that people look for, or nothing for a structure that has no decoder. Throws
// ArgumentError.
std::optional<Value> describeStruct(const AnyStruct& argument);

Value describeEpollEvent(std::string_view bytes);

}  // namespace chaperone
