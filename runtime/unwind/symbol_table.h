#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/unwind/elf_file.h"
#include "runtime/unwind/range_index.h"

namespace chaperone {

// The functions in .symtab and .dynsym.
class SymbolTable {
 public:
  SymbolTable() = default;

  // Of a file and its debug file, which must outlive this.
  explicit SymbolTable(std::span<const ElfFile* const> files);

  // As the linker spells it. Empty unless a function's own bytes hold the address: in a stripped
  // file, the nearest name is mostly a wrong one.
  [[nodiscard]] std::string_view functionAt(std::uint64_t address);

 private:
  RangeIndex<std::string_view> functions_;
};

}  // namespace chaperone
