#pragma once

#include <optional>
#include <string>
#include <vector>

// Guesses from one file's name at those that other runs of a program will choose.

namespace confine {

// A glob for a name with a random part. `isTemporary` says that the file is known not to stay.
std::optional<std::string> temporaryGlob(const std::string& name, bool isExclusive,
                                         bool isTemporary);

// A glob for a name with a counter, a date or a hash in it.
std::optional<std::string> seriesGlob(const std::string& name);

// For a database of SQLite's, or one of the files that it keeps beside that: all of those.
std::vector<std::string> companionsOf(const std::string& path, bool isKnownDatabase);

// The directory at or above `path` that holds one program's cache; or "".
std::string cacheAround(const std::string& path, const std::string& top);

}  // namespace confine
