#pragma once

#include <string>
#include <vector>

#include "file_policy.h"

namespace confine {

struct GitLists {
  std::vector<std::string> made;  // in the home, innermost first
  std::string settings;           // that name the lists, for where the links do not serve
  bool isAnyRelative = false;     // to each repository, so that no link can stand for it
};

// Without the user's global ignore and attribute files, git would stage other files and other
// contents than it does outside. They hold no secret, so this grants them, and links them into
// `home` where git looks by default. Conditions on a repository are tried on `workPlaces`.
GitLists shareGitLists(FilePolicy& files, const std::string& home,
                       const std::vector<std::string>& workPlaces);

}  // namespace confine
