#pragma once

#include <string>
#include <string_view>

#include "runtime/log/record.h"

namespace chaperone {

inline constexpr std::string_view kLinePrefix = "chaperone: ";

// Appends the record as exactly one line for people, safe on a terminal whatever it holds.
void appendReadableLine(std::string& out, const Record& record);

}  // namespace chaperone
