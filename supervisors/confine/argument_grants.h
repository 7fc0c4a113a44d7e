#pragma once

#include <string>
#include <vector>

#include "file_policy.h"

namespace confine {

// Grants the regular files on the command line. Returns the descriptors that are named there.
std::vector<int> grantArguments(FilePolicy& files, const std::vector<std::string>& command,
                                const std::string& startDirectory);

}  // namespace confine
