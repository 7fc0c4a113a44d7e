#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/unwind/debug_files.h"
#include "runtime/unwind/source_table.h"
#include "runtime/unwind/symbol_table.h"

namespace chaperone {

// What a module's symbols and DWARF call its addresses, its debug files included.
class NameTable {
 public:
  // Reads all that it needs and closes the file, which may be null.
  NameTable(std::unique_ptr<ElfFile> file, const std::string& path, const Reach& reach);

  // As SourceTable::placesAt(), but never empty. It is valid until the next call.
  const std::vector<SourcePlace>& placesAt(std::uint64_t address);

  [[nodiscard]] std::uint64_t memoryUse() const { return loadedSize_ + placesSize_; }

 private:
  using DwarfHandle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

  void readDwarf(const NamedElf& holder, const Reach& reach);

  NamedElf module_;
  NamedElf debugFile_;
  NamedElf supplement_;
  DwarfHandle supplementDwarf_{nullptr, dwarf_end};
  DwarfHandle dwarf_{nullptr, dwarf_end};
  SymbolTable symbols_;
  SourceTable sources_;
  std::uint64_t loadedSize_ = 0;

  std::unordered_map<std::uint64_t, std::vector<SourcePlace>> places_;
  std::uint64_t placesSize_ = 0;
};

}  // namespace chaperone
