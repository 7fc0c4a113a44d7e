#pragma once

#include <string>
#include <vector>

#include "chaperone/name_shapes.h"

// Guesses from one file's name at those that other runs of a program will choose.

namespace confine {

using chaperone::seriesGlob;
using chaperone::temporaryGlob;

// For a database of SQLite's, or one of the files that it keeps beside that: all of those.
std::vector<std::string> companionsOf(const std::string& path, bool isKnownDatabase);

// The directory at or above `path` that holds one program's cache; or "".
std::string cacheAround(const std::string& path, const std::string& top);

}  // namespace confine
