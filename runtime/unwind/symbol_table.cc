#include "runtime/unwind/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <vector>

namespace chaperone {
namespace {

constexpr std::size_t kLongestName = 4096;
constexpr std::size_t kMostFunctions = 4 << 20;

struct Function {
  MemoryRange range;
  std::string_view name;
  bool isLocal;

  // Of a function's aliases, the lowest is the one that a programmer writes: `write`, not
  // `__libc_write`.
  [[nodiscard]] auto obscurity() const {
    return std::tuple(name.find_first_not_of('_'), isLocal, name.size());
  }
};

void readFunctions(Elf* elf, const ElfFile::Section& table, std::vector<Function>& found) {
  Elf_Data* data = elf_getdata(table.handle, nullptr);
  GElf_Sym symbol{};
  for (int i = 0; found.size() < kMostFunctions && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF) {
      continue;
    }
    if (const char* text = elf_strptr(elf, table.header.sh_link, symbol.st_name)) {
      const std::string_view name(text, ::strnlen(text, kLongestName));
      found.push_back({{symbol.st_value, symbol.st_value + symbol.st_size},
                       name.substr(0, name.find('@')),  // the version
                       GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
    }
  }
}

}  // namespace

SymbolTable::SymbolTable(std::span<const ElfFile* const> files) {
  std::vector<Function> found;
  for (const ElfFile* file : files) {
    for (const ElfFile::Section& section : file->sections()) {
      if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) {
        readFunctions(file->get(), section, found);
      }
    }
  }
  std::ranges::stable_sort(found, [](const Function& one, const Function& other) {
    return one.range.begin != other.range.begin ? one.range.begin < other.range.begin
                                                : one.obscurity() > other.obscurity();
  });
  for (const Function& function : found) {
    functions_.add(function.range, function.name);
  }
  functions_.sort();
}

std::string_view SymbolTable::functionAt(std::uint64_t address) {
  const std::string_view* name = functions_.find(address);
  return name != nullptr ? *name : std::string_view();
}

}  // namespace chaperone
