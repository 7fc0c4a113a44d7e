#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace chaperone {

// The header of a file that begins with these bytes; nothing unless it is ELF. Unlike ElfReader,
// this costs the same whatever the header claims.
std::optional<GElf_Ehdr> elfHeaderOf(std::string_view start);

// libelf's view of a file of either class and byte order. It reads on demand, so the descriptor
// must stay open. Nothing is mapped, since the file may shrink at any time.
class ElfReader {
 public:
  explicit ElfReader(int fd);

  [[nodiscard]] Elf* get() const { return elf_.get(); }

  // Nothing unless the file is ELF.
  [[nodiscard]] std::optional<GElf_Ehdr> header() const;
  // Nothing unless the whole table is there.
  [[nodiscard]] std::optional<std::vector<GElf_Phdr>> segments() const;
  // Null unless all of it is in the file. It is kept as long as the reader.
  [[nodiscard]] Elf_Data* read(std::uint64_t offset, std::uint64_t size, Elf_Type type) const;

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
};

inline std::string_view bytesOf(const Elf_Data& data) {
  return {static_cast<const char*>(data.d_buf), data.d_size};
}

}  // namespace chaperone
