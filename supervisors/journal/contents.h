#pragma once

#include <string>

#include "chaperone/descriptor.h"

// The bytes of regular files. All of these throw Failure.

namespace journal {

// Follows no link, leaves the time of access alone, and lends the owner a right that the mode
// withholds.
chaperone::Descriptor openContents(const std::string& path, int access);

// Into an empty file: by a reflink where it can, and else with the holes left as holes.
void copyContents(int from, int to);

bool haveSameContents(const std::string& one, const std::string& other);

}  // namespace journal
