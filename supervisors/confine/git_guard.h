#pragma once

#include <string>
#include <vector>

#include "file_policy.h"

namespace confine {

// `protect git`: keeps as it is whatever git would obey or run, outside the sandbox, in the
// repositories at or above these directories, and lets no new one be made in them. Throws Error.
// Returns those repositories' own directories.
std::vector<std::string> protectGit(FilePolicy& files, const Rule& rule,
                                    const std::vector<std::string>& trees);

}  // namespace confine
