#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "ghost-emu/loader/elf_file.h"
#include "ghost-emu/loader/sysroot.h"
#include "ghost-emu/memory/address_space.h"

namespace chaperone::ghost {

struct LoadedProgram {
  std::uint64_t entry = 0;
  std::uint64_t stackPointer = 0;
  std::uint64_t programBreak = 0;
};

// What execve(2) does: maps the program, its interpreter and a stack. Throws LoadError.
LoadedProgram loadProgram(AddressSpace& memory, const ElfFile& program, const Sysroot& sysroot,
                          std::span<const std::string> arguments,
                          std::span<const std::string> environment);

// With every link followed, if that is possible.
std::string canonicalPath(const std::string& path);

}  // namespace chaperone::ghost
