#pragma once

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>
#include <string_view>

#include "runtime/base/descriptor.h"

namespace chaperone::ghost {

// Where Debian's cross toolchain has the libraries, and the variable that names another place.
inline constexpr const char* kDefaultSysroot = "/usr/sparc64-linux-gnu";
inline constexpr const char* kSysrootVariable = "GHOST_EMU_SYSROOT";

inline bool isSparcHeader(std::string_view start) {
  constexpr std::size_t kMachine = offsetof(Elf64_Ehdr, e_machine);
  if (start.size() < kMachine + 2 || !start.starts_with(ELFMAG) || start[EI_DATA] != ELFDATA2MSB ||
      start[kMachine] != 0) {
    return false;
  }
  const char machine = start[kMachine + 1];
  return machine == EM_SPARC || machine == EM_SPARC32PLUS || machine == EM_SPARCV9;
}

inline bool isSparcFile(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  std::array<char, sizeof(Elf32_Ehdr)> start{};
  return file && ::pread(file.get(), start.data(), start.size(), 0) > 0 &&
         isSparcHeader({start.data(), start.size()});
}

}  // namespace chaperone::ghost
