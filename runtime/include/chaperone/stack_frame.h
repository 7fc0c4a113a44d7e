#pragma once

#include <cstdint>
#include <string>

namespace chaperone {

// One line of a backtrace. In a caller, `address` is where the call returns to, and the names are
// those of the call itself. A function that was inlined has the same place as the frame after it.
struct StackFrame {
  std::uint64_t address = 0;  // in the process
  std::string module;         // the mapped file's path, "[vdso]", or "" for anonymous memory
  std::uint64_t offset = 0;   // as the module's own ELF file counts it: what addr2line takes
  std::string function;       // demangled; "" if unknown
  std::string file;           // "" if unknown
  int line = 0;

  bool operator==(const StackFrame&) const = default;
};

}  // namespace chaperone
