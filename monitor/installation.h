#pragma once

#include <map>

#include "runtime/loading/catalog.h"

namespace chaperone {

// The supervisors that were built or installed with this program, seen from the working directory.
Catalog openCatalog();

// A file of the build directory or install prefix that holds this program.
std::string installedFile(std::string_view name);

// The profiles that come with `confine`: each one's file, by its name.
std::map<std::string, std::string> bundledProfiles();

// The programs, supervisors and headers of this installation, and the places of the spec cache.
std::vector<std::string> installedFiles();

}  // namespace chaperone
