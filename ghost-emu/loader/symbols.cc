#include "ghost-emu/loader/symbols.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdlib>

#include "ghost-emu/loader/elf_file.h"

namespace chaperone::ghost {
namespace {

std::string demangled(const std::string& name) {
  char* plain = name.starts_with("_Z")
                    ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                    : nullptr;
  std::string result = plain != nullptr ? plain : name;
  std::free(plain);
  return result;
}

std::optional<std::string> nameInFile(const std::string& path, std::uint64_t offset) try {
  const ElfFile file(path);
  for (const Segment& segment : file.segments) {
    if (offset - segment.offset < segment.fileSize) {
      const std::uint64_t linked = segment.address + offset - segment.offset;
      if (const std::optional<Symbol> symbol = file.functionAt(linked)) {
        return fmt::format("{}+{:#x}", demangled(symbol->name), linked - symbol->address);
      }
    }
  }
  return std::nullopt;
} catch (const LoadError&) {
  return std::nullopt;
}

}  // namespace

std::string describeCode(const AddressSpace& memory, std::uint64_t address) {
  const std::optional<Region> region = memory.regionAt(address);
  if (!region || region->file.empty()) {
    return fmt::format("{:#x}", address);
  }
  const std::uint64_t offset = region->offset + address - region->start;
  return nameInFile(region->file, offset)
      .value_or(fmt::format("{}+{:#x}", region->file.substr(region->file.rfind('/') + 1), offset));
}

}  // namespace chaperone::ghost
