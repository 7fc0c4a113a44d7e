#pragma once

#include <string>

// Directories that no rule should open up unless the user has spelled it out.

namespace confine {

// It holds other programs' files.
bool isTooWide(const std::string& directory);

// A name that fits the glob could be one that other programs obey.
bool isTooWideGlob(const std::string& directory, const std::string& glob);

// `write .` there would hand over far more than one project.
bool isTooWideForProject(const std::string& directory);

}  // namespace confine
