#pragma once

#include <string>
#include <string_view>
#include <vector>

// The dependency files that compilers write and that build tools read.

namespace chaperone::specc {

// Returns the prerequisites.
std::vector<std::string> readMakeRule(std::string_view rule);

std::string writeMakeRule(const std::string& target, const std::vector<std::string>& prerequisites);

}  // namespace chaperone::specc
