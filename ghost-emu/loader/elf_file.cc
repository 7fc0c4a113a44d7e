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

constexpr std::uint64_t kMaxTableSize = std::uint64_t{256} << 20;

struct Section {
  std::uint64_t type;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t link;
};

Section takeSection(Packed& table, std::uint64_t index, bool is64) {
  table.at((index * (is64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr))) + 4);
  const std::uint64_t type = table.take(4);
  table.takeWord();
  table.takeWord();
  return {type, table.takeWord(), table.takeWord(), table.take(4)};
}

}  // namespace

ElfFile::ElfFile(std::string file)
    : path(std::move(file)),
      descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  struct stat status{};
  if (!descriptor || ::fstat(descriptor.get(), &status) != 0) {
    const int error = errno;
    throw LoadError(error, "cannot run '" + path + "': " + std::strerror(error));
  }
  if (!S_ISREG(status.st_mode)) {
    throw LoadError(EACCES, "cannot run '" + path + "': it is not a regular file");
  }
  size_ = status.st_size;
  const std::string start = read(0, std::min(size_, sizeof(Elf64_Ehdr)), "start").bytes();
  if (!isSparcHeader(start)) {
    reject("it is not a SPARC ELF file");
  }
  is64 = start[offsetof(Elf64_Ehdr, e_machine) + 1] == EM_SPARCV9;
  if (start[EI_CLASS] != (is64 ? ELFCLASS64 : ELFCLASS32)) {
    reject("its ELF class does not fit its machine");
  }

  Packed header = read(0, is64 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr), "header");
  const std::uint64_t type = header.at(EI_NIDENT).take(2);
  if (type != ET_EXEC && type != ET_DYN) {
    reject("it is not an executable; link it first");
  }
  isRelocatable = type == ET_DYN;
  entry = header.at(offsetof(Elf64_Ehdr, e_entry)).takeWord();
  headersOffset = header.takeWord();
  sectionsOffset_ = header.takeWord();
  headerSize = header.at(header.position() + 6).take(2);
  headerCount = header.take(2);
  sectionCount_ = header.at(header.position() + 2).take(2);
  if (headerSize != (is64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr))) {
    reject("its program headers have the wrong size");
  }
  Packed table = read(headersOffset, headerSize * headerCount, "program header table");
  for (std::uint64_t i = 0; i < headerCount; ++i) {
    readProgramHeader(table.at(i * headerSize));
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

Packed ElfFile::read(std::uint64_t offset, std::uint64_t length, const char* what) const {
  const bool fits = offset <= size_ && length <= size_ - offset && length <= kMaxTableSize;
  std::string bytes(fits ? length : 0, '\0');
  if (!fits || ::pread(descriptor.get(), bytes.data(), length, static_cast<off_t>(offset)) !=
                   static_cast<ssize_t>(length)) {
    reject(std::string("its ") + what + " reaches past the end of the file");
  }
  return Packed(is64 ? 8 : 4, std::move(bytes));
}

void ElfFile::readProgramHeader(Packed& header) {
  const std::uint64_t type = header.take(4);
  std::uint64_t flags = is64 ? header.take(4) : 0;
  Segment segment{.offset = header.takeWord(), .address = header.takeWord()};
  header.takeWord();
  segment.fileSize = header.takeWord();
  segment.memorySize = header.takeWord();
  flags = is64 ? flags : header.take(4);
  segment.protection = ((flags & PF_R) != 0 ? PROT_READ : 0) |
                       ((flags & PF_W) != 0 ? PROT_WRITE : 0) |
                       ((flags & PF_X) != 0 ? PROT_EXEC : 0);
  if (type == PT_GNU_STACK) {
    wantsExecutableStack = (flags & PF_X) != 0;
  } else if (type == PT_INTERP) {
    if (segment.fileSize < 2 || segment.fileSize > PATH_MAX) {
      reject("its interpreter's name has an impossible length");
    }
    interpreter = read(segment.offset, segment.fileSize, "interpreter's name").bytes();
    if (interpreter.back() != '\0' || interpreter.front() == '\0') {
      reject("its interpreter's name is damaged");
    }
    interpreter.resize(interpreter.find('\0'));
  } else if (type == PT_LOAD && segment.memorySize != 0) {
    addSegment(segment);
  }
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
  const std::uint64_t symbolSize = is64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
  Packed sections =
      read(sectionsOffset_, sectionCount_ * (is64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)),
           "section table");
  for (std::uint64_t i = 0; i < sectionCount_; ++i) {
    const Section table = takeSection(sections, i, is64);
    if ((table.type != SHT_SYMTAB && table.type != SHT_DYNSYM) || table.link >= sectionCount_) {
      continue;
    }
    Packed symbols = read(table.offset, table.size, "symbol table");
    for (std::uint64_t at = 0; at + symbolSize <= table.size; at += symbolSize) {
      const std::uint64_t name = symbols.at(at).take(4);
      const std::uint64_t start = symbols.at(at + (is64 ? 8 : 4)).takeWord();
      const std::uint64_t size = symbols.takeWord();
      if (address - start < size &&
          ELF64_ST_TYPE(symbols.at(at + (is64 ? 4 : 12)).take(1)) == STT_FUNC) {
        const Section strings = takeSection(sections, table.link, is64);
        const std::string names = read(strings.offset, strings.size, "string table").bytes();
        return Symbol{name < names.size() ? &names[name] : "", start};
      }
    }
  }
  return std::nullopt;
}

}  // namespace chaperone::ghost
