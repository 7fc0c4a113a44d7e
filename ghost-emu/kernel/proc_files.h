#pragma once

#include <optional>
#include <string>

#include "ghost-emu/kernel/guest_process.h"

// The entries of /proc that would describe the emulator instead of its guest. A name is relative
// to `directory`, as in openat(2).

namespace chaperone::ghost {

// The SPARC program, if the name is the `exe` link of a process or thread that an emulator runs.
std::optional<std::string> guestExecutable(const GuestProcess& process, int directory,
                                           const std::string& path);

bool isOwnMemoryMap(int directory, const std::string& path);
std::string memoryMapText(const AddressSpace& memory);

}  // namespace chaperone::ghost
