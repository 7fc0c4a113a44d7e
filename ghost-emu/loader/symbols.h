#pragma once

#include <cstdint>
#include <string>

#include "ghost-emu/memory/address_space.h"

namespace chaperone::ghost {

// "main+0x1c", or "libc.so.6+0x2f1a0" without a symbol, or the bare number. Reads the file anew.
std::string describeCode(const AddressSpace& memory, std::uint64_t address);

}  // namespace chaperone::ghost
