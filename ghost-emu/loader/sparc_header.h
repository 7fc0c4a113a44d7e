#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <string>

#include "chaperone/descriptor.h"
#include "runtime/base/elf_reader.h"

namespace chaperone::ghost {

// Where Debian's cross toolchain has the libraries, and the variable that names another place.
inline constexpr const char* kDefaultSysroot = "/usr/sparc64-linux-gnu";
inline constexpr const char* kSysrootVariable = "GHOST_EMU_SYSROOT";

inline bool isSparcHeader(const GElf_Ehdr& header) {
  const GElf_Half machine = header.e_machine;
  return header.e_ident[EI_DATA] == ELFDATA2MSB &&
         (machine == EM_SPARC || machine == EM_SPARC32PLUS || machine == EM_SPARCV9);
}

inline bool isSparcFile(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  std::array<char, sizeof(GElf_Ehdr)> start{};
  if (!file || ::pread(file.get(), start.data(), start.size(), 0) <= 0) {
    return false;
  }
  const std::optional<GElf_Ehdr> header = elfHeaderOf({start.data(), start.size()});
  return header && isSparcHeader(*header);
}

}  // namespace chaperone::ghost
