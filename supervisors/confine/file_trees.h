#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <functional>
#include <string>

// Whole trees that a hostile command has made. No link is followed.

namespace confine {

// Gets each entry's path below the top, a directory before what is in it.
using Visitor = std::function<bool(const std::string& name, const struct statx& status)>;

// False if `visit` was, or if part of the tree cannot be seen.
bool visitTree(const std::string& top, const Visitor& visit);

// Files, directories and links, with their permissions and times, into an empty directory.
bool copyTree(const std::string& from, const std::string& into);

// However deep, and whatever its permissions. It enters no other file system.
bool removeTree(const std::string& top);

}  // namespace confine
