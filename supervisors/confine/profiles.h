#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rules.h"

namespace confine {

// Any other value of `include` is a file.
bool namesBundledProfile(const std::string& value);

bool isBundled(const Rule& rule);

// Puts each profile that is included in the place of its rule, and gives every rule the exceptions
// that hold for it. Adds the profiles' files to `files`. Throws Error.
std::vector<Rule> withIncludes(const std::vector<Rule>& rules, const std::string& startDirectory,
                               std::vector<std::string>& files);

// Whether the profile `secrets` would hide a file with this path in a project. `isStrict` leaves
// out its exceptions, which a rename could use. Throws Error.
bool isSecretName(std::string_view name, bool isStrict = false);

}  // namespace confine
