#include "ghost-emu/loader/elf_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <cstring>

#include "ghost-emu/loader/sparc_header.h"
#include "ghost-emu/memory/address_space.h"

namespace chaperone::ghost {
namespace {

// Takes the result of open(2), with its errno.
std::uint64_t sizeOfProgram(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    const int error = errno;
    throw LoadError(error, "cannot run '" + path + "': " + std::strerror(error));
  }
  if (!S_ISREG(status.st_mode)) {
    throw LoadError(EACCES, "cannot run '" + path + "': it is not a regular file");
  }
  return status.st_size;
}

int protectionOf(const GElf_Phdr& header) {
  return ((header.p_flags & PF_R) != 0 ? PROT_READ : 0) |
         ((header.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

ElfFile::ElfFile(std::string file)
    : path(std::move(file)),
      descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)),
      size_(sizeOfProgram(descriptor, path)),
      elf_(descriptor.get()) {
  const std::optional<GElf_Ehdr> header = elf_.header();
  if (!header || !isSparcHeader(*header)) {
    reject("it is not a SPARC ELF file");
  }
  is64 = header->e_machine == EM_SPARCV9;
  if (header->e_ident[EI_CLASS] != (is64 ? ELFCLASS64 : ELFCLASS32)) {
    reject("its ELF class does not fit its machine");
  }
  if (header->e_type != ET_EXEC && header->e_type != ET_DYN) {
    reject("it is not an executable; link it first");
  }
  isRelocatable = header->e_type == ET_DYN;
  entry = header->e_entry;
  headersOffset = header->e_phoff;
  headerSize = header->e_phentsize;
  headerCount = header->e_phnum;
  if (headerSize != gelf_fsize(elf_.get(), ELF_T_PHDR, 1, EV_CURRENT)) {
    reject("its program headers have the wrong size");
  }
  const std::optional<std::vector<GElf_Phdr>> table = elf_.segments();
  if (!table) {
    reject("its program header table reaches past the end of the file");
  }
  for (const GElf_Phdr& segment : *table) {
    readProgramHeader(segment);
  }
  if (segments.empty()) {
    reject("it has no segment to load");
  }
  if (entry % 4 != 0) {
    reject("its entry point is not aligned");
  }
}

void ElfFile::reject(const std::string& cause) const {
  throw LoadError(ENOEXEC, "cannot run '" + path + "': " + cause);
}

void ElfFile::readProgramHeader(const GElf_Phdr& header) {
  if (header.p_type == PT_GNU_STACK) {
    wantsExecutableStack = (header.p_flags & PF_X) != 0;
  } else if (header.p_type == PT_INTERP) {
    readInterpreter(header);
  } else if (header.p_type == PT_LOAD && header.p_memsz != 0) {
    addSegment({.protection = protectionOf(header),
                .offset = header.p_offset,
                .address = header.p_vaddr,
                .fileSize = header.p_filesz,
                .memorySize = header.p_memsz});
  }
}

void ElfFile::readInterpreter(const GElf_Phdr& header) {
  if (header.p_filesz < 2 || header.p_filesz > PATH_MAX) {
    reject("its interpreter's name has an impossible length");
  }
  const Elf_Data* data = elf_.read(header.p_offset, header.p_filesz, ELF_T_BYTE);
  if (data == nullptr) {
    reject("its interpreter's name reaches past the end of the file");
  }
  const std::string_view name = bytesOf(*data);
  if (name.back() != '\0' || name.front() == '\0') {
    reject("its interpreter's name is damaged");
  }
  interpreter = name.substr(0, name.find('\0'));
}

void ElfFile::addSegment(const Segment& segment) {
  if (segment.fileSize > segment.memorySize) {
    reject("a segment is larger in the file than in memory");
  }
  if (segment.fileSize != 0 &&
      (segment.offset > size_ || segment.fileSize > size_ - segment.offset)) {
    reject("a segment reaches past the end of the file");
  }
  if (segment.fileSize != 0 && (segment.offset - segment.address) % kPageSize != 0) {
    reject("a segment is not aligned to a page");
  }
  if (segment.address > kSpaceSize64 || segment.memorySize > kSpaceSize64) {
    reject("a segment lies outside the address space");
  }
  if (!segments.empty() && segment.address < segments.back().address + segments.back().memorySize) {
    reject("its segments overlap or are out of order");
  }
  segments.push_back(segment);
}

std::optional<Symbol> ElfFile::functionAt(std::uint64_t address) const {
  GElf_Shdr table{};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr &&
                                   gelf_getshdr(section, &table) != nullptr;) {
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM) {
      continue;
    }
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      if (address - symbol.st_value < symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
        const char* name = elf_strptr(elf_.get(), table.sh_link, symbol.st_name);
        return Symbol{name != nullptr ? name : "", symbol.st_value};
      }
    }
  }
  return std::nullopt;
}

}  // namespace chaperone::ghost
