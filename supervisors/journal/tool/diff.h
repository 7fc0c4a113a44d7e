#pragma once

#include <string>

namespace journal {

// Prints what diff(1) makes of two regular files, safe for a terminal. An empty path is no file.
void printDiff(const std::string& oldPath, const std::string& oldName, const std::string& newPath,
               const std::string& newName);

}  // namespace journal
