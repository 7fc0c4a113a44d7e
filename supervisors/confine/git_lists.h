#pragma once

#include <string>
#include <vector>

#include "file_policy.h"

namespace confine {

// Without the user's global ignore and attribute files, git would stage other files and other
// contents than it does outside. They hold no secret, so this grants them, and links them into
// `home` where git looks by default. Returns what it has made there, innermost first.
std::vector<std::string> shareGitLists(FilePolicy& files, const std::string& home);

}  // namespace confine
