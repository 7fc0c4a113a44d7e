#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "chaperone/descriptor.h"

namespace chaperone::specc {

// Where the environment says that the cache may be. This run uses the first.
std::vector<std::string> cachePlaces();
std::string cacheInHome(std::string_view home);

// Returns the library for a spec, from the user's cache or else from the program `compiler`. It is
// a private copy, which no supervised program can change. `spec` is the name that the user gave,
// from `startDirectory`. Throws Error.
Descriptor libraryForSpec(const std::string& compiler, const std::string& startDirectory,
                          const std::string& spec);

}  // namespace chaperone::specc
