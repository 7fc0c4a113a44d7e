#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/unwind/range_index.h"

namespace chaperone {

struct SourcePlace {
  std::string function;  // demangled
  std::string file;
  int line = 0;
};

// The functions and lines in DWARF. It makes its own index, since Clang and Go write no
// .debug_aranges, and asks for no split unit, whose file libdw would open by itself.
class SourceTable {
 public:
  SourceTable() = default;

  // `dwarf` must outlive this.
  explicit SourceTable(Dwarf* dwarf);

  // Inlined functions first, and last the one that holds their code. Empty if nothing is known.
  [[nodiscard]] std::vector<SourcePlace> placesAt(std::uint64_t address);

 private:
  std::vector<Dwarf_Die> functionsAt(Dwarf_Die& unit, std::uint64_t address);

  RangeIndex<Dwarf_Die> units_;
  std::map<const Dwarf_CU*, RangeIndex<Dwarf_Die>> functions_;  // of the units met so far
};

}  // namespace chaperone
