#pragma once

#include <string>
#include <string_view>

namespace chaperone {

// A C++ symbol as its source spells it. Any other name comes back as it is.
std::string demangle(std::string_view symbol);

}  // namespace chaperone
