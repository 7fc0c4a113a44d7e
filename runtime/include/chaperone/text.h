#pragma once

#include <string>
#include <string_view>

#include "chaperone/api.h"
#include "chaperone/value.h"

// For a supervisor that writes the program's text somewhere other than the log.

namespace chaperone {

// `bytes` as one line that is safe on a terminal: unsafe characters and invalid UTF-8 become
// escapes such as \n, \x1b and \u202e. Backslashes stay, so applying it twice changes nothing.
CHAPERONE_API std::string printable(std::string_view bytes);

// On one line, by the rules of the event log.
CHAPERONE_API std::string toJson(const Value& value);

}  // namespace chaperone
