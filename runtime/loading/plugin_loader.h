#pragma once

#include <string>

#include "chaperone/plugin.h"

namespace chaperone {

// Loads a supervisor library for good. No code of a file runs unless it was built for our plug-in
// ABI. Throws Error.
Plugin loadPlugin(const std::string& file);

// The file that a supervisor was loaded from.
std::string libraryOf(const Plugin& plugin);

}  // namespace chaperone
