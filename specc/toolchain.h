#pragma once

#include <string>
#include <vector>

#include "specc/emitter.h"

namespace chaperone::specc {

struct BuildRequest {
  std::vector<std::string> helpers;             // C++ files
  std::string headers;                          // the directory that holds chaperone/*.h
  std::vector<std::string> includeDirectories;  // for the helpers
};

struct Library {
  std::string image;
  std::vector<std::string> inputs;  // the helpers' own headers
};

// Runs $CXX, or else the first C++ compiler on the PATH. Throws Error.
Library buildLibrary(const Translation& translation, const BuildRequest& request);

}  // namespace chaperone::specc
