#pragma once

#include <string>
#include <vector>

#include "rules.h"

namespace confine {

// The harmless variables, and those that `env` rules keep or set. Throws Error.
std::vector<std::string> chooseEnvironment(const std::vector<std::string>& inherited,
                                           const std::vector<Rule>& rules, const std::string& home,
                                           const std::string& temporary);

// The variable's entry in an environment, replaced or added.
void setVariable(std::vector<std::string>& environment, const std::string& entry);

}  // namespace confine
