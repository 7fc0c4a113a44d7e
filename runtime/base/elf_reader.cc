#include "runtime/base/elf_reader.h"

#include <array>

namespace chaperone {
namespace {

std::optional<GElf_Ehdr> headerOf(Elf* elf) {
  GElf_Ehdr header{};
  return gelf_getehdr(elf, &header) != nullptr ? std::optional(header) : std::nullopt;
}

}  // namespace

std::optional<GElf_Ehdr> elfHeaderOf(std::string_view start) {
  alignas(GElf_Ehdr) std::array<char, sizeof(GElf_Ehdr)> bytes{};
  start.copy(bytes.data(), bytes.size());
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_memory(bytes.data(), bytes.size()), elf_end);
  return headerOf(elf.get());
}

ElfReader::ElfReader(int fd) {
  elf_version(EV_CURRENT);
  elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
}

std::optional<GElf_Ehdr> ElfReader::header() const { return headerOf(get()); }

std::optional<std::vector<GElf_Phdr>> ElfReader::segments() const {
  // elf_getphdrnum(3) counts only the entries that a cut file still has, and hides the loss.
  const std::optional<GElf_Ehdr> start = header();
  GElf_Shdr first{};
  if (!start ||
      (start->e_phnum == PN_XNUM && gelf_getshdr(elf_getscn(get(), 0), &first) == nullptr)) {
    return std::nullopt;
  }
  const GElf_Word count = start->e_phnum == PN_XNUM ? first.sh_info : start->e_phnum;
  std::vector<GElf_Phdr> all;
  while (all.size() < count) {
    const auto index = static_cast<int>(all.size());
    if (gelf_getphdr(get(), index, &all.emplace_back()) == nullptr) {
      return std::nullopt;
    }
  }
  return all;
}

Elf_Data* ElfReader::read(std::uint64_t offset, std::uint64_t size, Elf_Type type) const {
  return elf_getdata_rawchunk(get(), static_cast<std::int64_t>(offset), size, type);
}

}  // namespace chaperone
