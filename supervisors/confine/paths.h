#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Absolute paths, and the monitor's own view of them.

namespace confine {

std::string parentOf(std::string_view path);  // the root is its own
std::string nameOf(std::string_view path);
std::string joinPath(std::string_view directory, std::string_view name);  // `name` may be absolute
bool isWithin(std::string_view path, std::string_view tree);              // or is the tree itself

std::optional<struct stat> statusOf(const std::string& path);
std::optional<struct stat> entryStatusOf(const std::string& path);
bool isDirectory(const std::string& path);
std::optional<std::string> linkText(const std::string& path);
std::vector<std::string> entriesOf(const std::string& directory);

// With no links. Failure leaves its cause in errno.
std::optional<std::string> realPath(const std::string& path);

// Resolves as much as exists. `passed` gets every entry that the result depends on, links included.
// Throws Error if the links are too many, or spell out a name that is too long.
std::string tracePath(const std::string& path, std::vector<std::string>* passed = nullptr);

// The user's own, by HOME or else by the password file; "" if there is none.
std::string homeDirectory();

// One of the XDG base directories, given its variable and its default place in the home.
std::string userDirectory(const char* variable, std::string_view inHome);

// The start of a file; "" if it cannot be read.
std::string readStart(const std::string& path, std::size_t limit);
std::string readUpTo(int fd, std::size_t limit);

std::vector<std::string> splitAt(std::string_view text, char separator);

}  // namespace confine
