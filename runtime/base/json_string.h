#pragma once

#include <string>
#include <string_view>

namespace chaperone {

// In quotes, and safe on a terminal. Returns false if some bytes were not UTF-8; each of those has
// become U+FFFD.
bool appendJsonString(std::string& out, std::string_view bytes);

// In quotes, with two digits for each byte.
void appendJsonHex(std::string& out, std::string_view bytes);

}  // namespace chaperone
