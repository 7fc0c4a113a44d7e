#pragma once

#include <string>

#include "runtime/descriptor.h"

namespace chaperone::specc {

// Returns the library for a spec, from the user's cache or else from the program `compiler`. It is
// a private copy, which no supervised program can change. `spec` is the name that the user gave,
// from `startDirectory`. Throws Error.
Descriptor libraryForSpec(const std::string& compiler, const std::string& startDirectory,
                          const std::string& spec);

}  // namespace chaperone::specc
