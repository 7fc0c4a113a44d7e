// openCoreImage(); see core(5) and elf(5).

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "arch/linux/report/memory_image.h"
#include "chaperone/errors.h"
#include "runtime/backend/program_memory.h"
#include "runtime/base/elf_reader.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMostNotesToRead = 64 << 20;

[[noreturn]] void rejectAsNoCore(const std::string& path) {
  throw Error(fmt::format("{} is not a core file; if it is compressed, unpack it", path));
}

// Takes the result of open(2), with its errno.
std::uint64_t sizeOfCore(const Descriptor& file, const std::string& path) {
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    throw Error(fmt::format("cannot open the core file {}: {}", path, std::strerror(errno)));
  }
  if (!S_ISREG(status.st_mode)) {
    rejectAsNoCore(path);
  }
  return static_cast<std::uint64_t>(status.st_size);
}

class CoreReader {
 public:
  explicit CoreReader(const std::string& path)
      : path_(path),
        image_{.file = Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK))},
        size_(sizeOfCore(image_.file, path)),
        elf_(image_.file.get()) {}

  MemoryImage read() {
    const std::optional<GElf_Ehdr> header = elf_.header();
    if (!header || header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_type != ET_CORE) {
      rejectAsNoCore(path_);
    }
    const std::optional<std::vector<GElf_Phdr>> segments = elf_.segments();
    if (!segments) {
      rejectAsDamaged();
    }
    for (const GElf_Phdr& segment : *segments) {
      readSegment(segment);
    }
    const std::uint64_t onStack = addressOnStack();
    for (ImageRegion& region : image_.regions) {
      if (const auto file = files_.find(region.range.begin); file != files_.end()) {
        region.name = file->second;
      } else if (region.range.contains(onStack)) {
        region.name = "[stack]";
      }
    }
    return std::move(image_);
  }

 private:
  // A count from part of a dump would pass for a clean bill.
  [[noreturn]] void rejectAsDamaged() const {
    throw Error(fmt::format("the core file {} is cut short or damaged", path_));
  }

  void readSegment(const GElf_Phdr& segment) {
    if (segment.p_filesz > 0 &&
        (segment.p_offset > size_ || segment.p_filesz > size_ - segment.p_offset)) {
      rejectAsDamaged();
    }
    const MemoryRange part{segment.p_offset, segment.p_offset + segment.p_filesz};
    if (segment.p_type == PT_LOAD) {
      const MemoryRange range{segment.p_vaddr, segment.p_vaddr + segment.p_memsz};
      image_.regions.push_back({range, "[anonymous]", {part}});
    } else if (segment.p_type == PT_NOTE) {
      image_.regions.push_back({{}, "[registers and notes]", {part}});
      readNotes(part);
    }
  }

  void readNotes(const MemoryRange& part) {
    const std::uint64_t size = std::min(part.size(), kMostNotesToRead - notesRead_);
    if (size == 0) {
      return;
    }
    notesRead_ += size;
    Elf_Data* notes = elf_.read(part.begin, size, ELF_T_NHDR);
    if (notes == nullptr) {
      rejectAsDamaged();
    }
    GElf_Nhdr note{};
    for (std::size_t next = 0, name = 0, body = 0;
         (next = gelf_getnote(notes, next, &note, &name, &body)) != 0;) {
      if (note.n_type == NT_FILE) {
        readFileNames(bytesOf(*notes).substr(body, note.n_descsz));
      } else if (note.n_type == NT_AUXV) {
        auxiliaryVector_ = {part.begin + body, part.begin + body + note.n_descsz};
      }
    }
  }

  // The kernel puts the bytes of AT_RANDOM on the first stack. 0 if the notes do not tell.
  [[nodiscard]] std::uint64_t addressOnStack() const {
    Elf_Data* entries = elf_.read(auxiliaryVector_.begin, auxiliaryVector_.size(), ELF_T_AUXV);
    GElf_auxv_t entry{};
    for (int i = 0; gelf_getauxv(entries, i, &entry) != nullptr; ++i) {
      if (entry.a_type == AT_RANDOM) {
        return entry.a_un.a_val;
      }
    }
    return 0;
  }

  // A count and the page size; each mapping's start, end and offset; and then their names.
  void readFileNames(std::string_view body) {
    const std::size_t wordSize = gelf_fsize(elf_.get(), ELF_T_ADDR, 1, EV_CURRENT);
    const std::uint64_t count = body.size() >= wordSize ? loadInteger(body, 0, wordSize) : 0;
    if (count > body.size() || (2 + 3 * count) * wordSize > body.size()) {
      return;
    }
    std::string_view names = body.substr((2 + 3 * count) * wordSize);
    for (std::uint64_t i = 0; i < count && !names.empty(); ++i) {
      const std::string_view name = names.substr(0, names.find('\0'));
      files_[loadInteger(body, (2 + 3 * i) * wordSize, wordSize)] = name;
      names.remove_prefix(std::min(names.size(), name.size() + 1));
    }
  }

  std::string path_;
  MemoryImage image_;
  std::uint64_t size_;
  ElfReader elf_;
  std::uint64_t notesRead_ = 0;
  std::map<std::uint64_t, std::string> files_;
  MemoryRange auxiliaryVector_{};  // in the file
};

}  // namespace

MemoryImage openCoreImage(const std::string& path) { return CoreReader(path).read(); }

}  // namespace chaperone
