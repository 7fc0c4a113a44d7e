#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What /proc says of a process or thread.

namespace confine {

std::string procOf(std::int64_t id);

// A short file of it, such as "status"; "" if it has gone or hides that.
std::string readProc(std::int64_t id, const std::string& name);

// The number in the line "KEY: NUMBER", which is not the first.
std::optional<std::uint64_t> numberIn(std::string_view text, std::string_view key, int base = 10);

// The parent of a process that has ended, until it has waited for it.
std::optional<int> parentOfZombie(std::int64_t pid);

}  // namespace confine
