#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace confine {

// Adds the largest parts of a tree in which everything is readable by everyone. True if that is
// the whole tree. Only the way to `searched` and what is inside it can hold secrets.
bool collectPublic(const std::string& path, std::string_view searched,
                   std::vector<std::string>& parts);

}  // namespace confine
