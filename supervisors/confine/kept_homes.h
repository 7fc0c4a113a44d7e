#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Where what a command has left in its private home stays for a week.

namespace confine {

// Chaperone's own, in this run and by default. The monitor removes files there, so no command may
// ever put any in.
std::vector<std::string> stateDirectories();

// Moves a directory there, whose files have `size` bytes in all, and returns its new path. If that
// fails, it stays whole where it is.
std::optional<std::string> keepHome(const std::string& directory, std::uint64_t size);

void removeOldHomes();

}  // namespace confine
