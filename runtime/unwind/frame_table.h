#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/unwind/elf_file.h"

namespace chaperone {

// How to get from the registers at one instruction to those of its caller.
struct FrameRule {
  using Expression = std::vector<Dwarf_Op>;  // empty if it could not be read
  struct SavedRegister {
    std::size_t number;
    Expression place;
  };

  Expression frameAddress;
  std::vector<SavedRegister> saved;         // the others keep their values
  std::optional<std::size_t> returnColumn;  // nothing in a thread's outermost frame
  bool isSignalFrame = false;
};

// An ELF file's segments and call-frame information.
class FrameTable {
 public:
  // Reads all that it needs and closes the file, which may be null.
  explicit FrameTable(std::unique_ptr<ElfFile> file);

  // The address that the file gives to one of its bytes; nothing if no segment holds it.
  [[nodiscard]] std::optional<std::uint64_t> addressOf(std::uint64_t fileOffset) const;

  // Null if there is none. It is valid until the next call.
  const FrameRule* ruleAt(std::uint64_t address);

  [[nodiscard]] std::uint64_t memoryUse() const;

 private:
  [[nodiscard]] std::optional<FrameRule> readRule(std::uint64_t address) const;

  std::unique_ptr<ElfFile> file_;
  std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> table_{nullptr, dwarf_cfi_end};
  std::vector<GElf_Phdr> segments_;
  std::uint64_t loadedSize_ = 0;
  std::unordered_map<std::uint64_t, std::optional<FrameRule>> rules_;
};

}  // namespace chaperone
