#pragma once

#include <cstdint>
#include <string>

// What lies behind the guest's descriptors, which are the emulator's.

namespace chaperone::ghost {

// Where a descriptor leads, as /proc tells it; empty if it does not.
std::string descriptorTarget(int fd);

// A process's memory file would show the emulator's own memory. Throws CallError if `fd` is one.
void refuseMemoryFile(int fd);

// The same, only for a position that could be the emulator's. Returns the position.
std::int64_t checkedOffset(int fd, std::int64_t offset);

// Takes and returns the result of a call that makes a descriptor.
std::int64_t closeIfMemoryFile(std::int64_t result);

}  // namespace chaperone::ghost
