#include "elf_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <string_view>

namespace chaperone::shred {
namespace {

std::vector<GElf_Phdr> segmentsOf(Elf* elf, std::uint32_t type) {
  std::vector<GElf_Phdr> found;
  GElf_Phdr segment{};
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (segment.p_type == type) {
      found.push_back(segment);
    }
  }
  return found;
}

std::string_view stringAt(Elf* elf, std::size_t table, std::size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

void readSymbols(Elf* elf, Elf_Data* data, std::size_t names, NameTest isLandmark,
                 Linkage& linkage) {
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const std::string_view name = stringAt(elf, names, symbol.st_name);
    const bool isDefined = symbol.st_shndx != SHN_UNDEF;
    linkage.definesFree |= isDefined && name == "free";
    linkage.definesUsableSize |= isDefined && name == "malloc_usable_size";
    linkage.looksUpSymbols |= !isDefined && name == "dlsym";
    linkage.hasSanitizer |= name == "__asan_init" || name == "__tsan_init";
    if (isDefined && isLandmark(name)) {
      linkage.landmarks.emplace_back(name);
    }
  }
}

void readLibraries(Elf* elf, Elf_Data* data, std::size_t names, Linkage& linkage) {
  GElf_Dyn entry{};
  for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
    if (entry.d_tag == DT_NEEDED) {
      linkage.libraries.emplace_back(stringAt(elf, names, entry.d_un.d_val));
    }
  }
}

Linkage linkageOf(Elf* elf, NameTest isLandmark) {
  Linkage linkage;
  for (const GElf_Phdr& segment : segmentsOf(elf, PT_INTERP)) {
    if (const Elf_Data* data = elf_getdata_rawchunk(
            elf, static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_BYTE)) {
      const auto* text = static_cast<const char*>(data->d_buf);
      linkage.loader.assign(text, data->d_size > 0 ? ::strnlen(text, data->d_size) : 0);
    }
  }
  std::size_t sectionNames = 0;
  elf_getshdrstrndx(elf, &sectionNames);
  GElf_Shdr header{};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr &&
                                   gelf_getshdr(section, &header) != nullptr;) {
    if (const std::string_view name = stringAt(elf, sectionNames, header.sh_name);
        isLandmark(name)) {
      linkage.landmarks.emplace_back(name);
    }
    if (header.sh_type == SHT_DYNSYM) {
      readSymbols(elf, elf_getdata(section, nullptr), header.sh_link, isLandmark, linkage);
    } else if (header.sh_type == SHT_DYNAMIC) {
      readLibraries(elf, elf_getdata(section, nullptr), header.sh_link, linkage);
    }
  }
  return linkage;
}

}  // namespace

std::optional<FileIdentity> identify(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  return FileIdentity{status.st_dev, status.st_ino, status.st_size,
                      (status.st_ctim.tv_sec * 1'000'000'000) + status.st_ctim.tv_nsec};
}

std::optional<Linkage> readLinkage(const std::string& path, NameTest isLandmark) {
  const int fd = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (fd < 0) {
    return std::nullopt;
  }
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(fd, ELF_C_READ, nullptr), elf_end);
  std::optional<Linkage> linkage;
  if (elf && elf_kind(elf.get()) == ELF_K_ELF) {
    linkage = linkageOf(elf.get(), isLandmark);
  }
  ::close(fd);
  return linkage;
}

}  // namespace chaperone::shred
