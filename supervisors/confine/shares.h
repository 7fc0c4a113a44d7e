#pragma once

#include <string>
#include <vector>

#include "chaperone/setup.h"
#include "sandbox.h"

namespace confine {

// What `share` rules add to the command's surroundings.
struct Shares {
  std::vector<Rule> variables;  // as `env` rules
  std::string gitSettings;
};

// Grants what the rules of that word name. Throws Error.
Shares applyShares(const std::vector<Rule>& rules, Sandbox& sandbox, chaperone::Setup& setup,
                   const std::vector<std::string>& workPlaces);

}  // namespace confine
