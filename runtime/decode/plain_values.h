#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "chaperone/constants.h"
#include "chaperone/value.h"

// What an integer stands for, where that takes no look at the program.

namespace chaperone {

Value objectValue(std::vector<Field> fields);
Value addressValue(std::uint64_t address);
Value modeValue(std::uint64_t mode);
Value deviceValue(std::uint64_t device);

// The number itself if no member of the set applies.
Value namedValue(const ConstantSet& set, std::int64_t number);
Value namedValue(std::string_view set, std::int64_t number);

Value signalValue(std::int64_t signal);

// "SIGINT|SIGTERM", "none", "all", or "all but SIGKILL|SIGSTOP".
Value signalSetValue(std::uint64_t bits);

Value waitStatusValue(int status);

}  // namespace chaperone
