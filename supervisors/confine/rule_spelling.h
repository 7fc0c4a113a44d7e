#pragma once

#include <string>
#include <vector>

#include "file_advice.h"

namespace confine {

// A rule in the making: about a path, or about the names in one directory that fit a pattern.
struct Draft {
  Word word;             // read, list, write or create
  std::string path;      // of a file that it was made for
  std::string pattern;   // in place of the last component; or ""
  std::string spelling;  // the program's, of that file
};

// For this command line alone, in its directory; or when learning, for the next one too.
std::vector<Rule> spell(const Draft& draft, const CommandWords& words, const Occasion& occasion);

}  // namespace confine
