#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reads proc(5). A task that has gone, or that we may not look at, reads as empty.

namespace chaperone {

std::string readSmallFile(const std::string& path);
std::string readProcFile(int tid, std::string_view name);
std::string readProcLink(int tid, std::string_view name);

// The numeric names in a directory such as /proc/PID/task.
std::vector<int> listNumbers(const std::string& directory);

// The rest of the line that starts with `key`, past any colon and blanks.
std::string_view fieldOf(std::string_view text, std::string_view key);

// The word at `index` of a text, as a number.
std::optional<std::uint64_t> numberAt(std::string_view text, std::size_t index = 0, int base = 10);

std::optional<std::uint64_t> statusNumber(int tid, std::string_view key);

// The fields of /proc/TID/stat from the third on; the first of them is the state.
std::string statFields(int tid);

// Whether it has gone or nearly so. This works where /proc hides it.
bool hasLostItsMemory(int tid);

// Whether the task has gone or is on its way out, where it may sleep for long: the init of a PID
// namespace waits there until all the others have been reaped. False if we cannot tell.
bool isDying(int tid);

// Whether the task's process ids mean what ours do.
bool sharesOurPidNamespace(int tid);

}  // namespace chaperone
