#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "runtime/log/record.h"

namespace chaperone {

inline constexpr std::string_view kLinePrefix = "chaperone: ";

// Appends the record as one line for people, and one more for each frame of its stack. They are
// safe on a terminal whatever the record holds.
void appendReadableLine(std::string& out, const Record& record, bool mayColour = false);

// "0.000042"
std::string secondsText(std::chrono::microseconds time);

}  // namespace chaperone
