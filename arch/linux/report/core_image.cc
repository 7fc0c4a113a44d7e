// openCoreImage(); see core(5) and elf(5).

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>

#include "arch/linux/report/memory_image.h"
#include "chaperone/errors.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMostNotesToRead = 64 << 20;

class CoreReader {
 public:
  explicit CoreReader(const std::string& path)
      : path_(path), image_{.file = Descriptor(::open(path.c_str(), O_RDONLY | O_NONBLOCK))} {
    struct stat status{};
    if (!image_.file || ::fstat(image_.file.get(), &status) != 0) {
      throw Error(fmt::format("cannot open the core file {}: {}", path, std::strerror(errno)));
    }
    size_ = S_ISREG(status.st_mode) ? static_cast<std::uint64_t>(status.st_size) : 0;
  }

  MemoryImage read() {
    const std::string start = size_ >= sizeof(Elf64_Ehdr) ? bytesAt(0, sizeof(Elf64_Ehdr)) : "";
    if (!start.starts_with(ELFMAG) || start[EI_DATA] != ELFDATA2LSB ||
        loadInteger(start, EI_NIDENT, sizeof(Elf64_Half)) != ET_CORE) {
      throw Error(fmt::format("{} is not a core file; if it is compressed, unpack it", path_));
    }
    if (start[EI_CLASS] == ELFCLASS32) {
      readSegments<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>();
    } else {
      readSegments<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>();
    }
    for (ImageRegion& region : image_.regions) {
      if (const auto file = files_.find(region.range.begin); file != files_.end()) {
        region.name = file->second;
      } else if (region.range.contains(onStack_)) {
        region.name = "[stack]";
      }
    }
    return std::move(image_);
  }

 private:
  // A count from part of a dump would pass for a clean bill.
  void requireInFile(std::uint64_t offset, std::uint64_t size) const {
    if (size > 0 && (offset > size_ || size > size_ - offset)) {
      throw Error(fmt::format("the core file {} is cut short or damaged", path_));
    }
  }

  [[nodiscard]] std::string bytesAt(std::uint64_t offset, std::uint64_t size) const {
    requireInFile(offset, size);
    std::string bytes(size, '\0');
    if (::pread(image_.file.get(), bytes.data(), size, static_cast<off_t>(offset)) < 0) {
      throw Error(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
    }
    return bytes;
  }

  template <class T>
  [[nodiscard]] T structAt(std::uint64_t offset) const {
    T value{};
    std::memcpy(&value, bytesAt(offset, sizeof value).data(), sizeof value);
    return value;
  }

  template <class Header, class Segment, class Section>
  void readSegments() {
    const auto header = structAt<Header>(0);
    const std::uint64_t count =
        header.e_phnum == PN_XNUM ? structAt<Section>(header.e_shoff).sh_info : header.e_phnum;
    requireInFile(header.e_phoff, count * sizeof(Segment));
    for (std::uint64_t i = 0; i < count; ++i) {
      const auto segment = structAt<Segment>(header.e_phoff + (i * sizeof(Segment)));
      requireInFile(segment.p_offset, segment.p_filesz);
      const MemoryRange part{segment.p_offset, std::uint64_t{segment.p_offset} + segment.p_filesz};
      if (segment.p_type == PT_LOAD) {
        const std::uint64_t begin = segment.p_vaddr;
        image_.regions.push_back({{begin, begin + segment.p_memsz}, "[anonymous]", {part}});
      } else if (segment.p_type == PT_NOTE) {
        image_.regions.push_back({{}, "[registers and notes]", {part}});
        readNotes(bytesAt(part.begin, std::min(part.size(), kMostNotesToRead)),
                  sizeof header.e_entry);
      }
    }
  }

  void readNotes(std::string_view notes, std::size_t wordSize) {
    const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
    Elf64_Nhdr note{};  // the same in both classes
    while (notes.size() >= sizeof note) {
      std::memcpy(&note, notes.data(), sizeof note);
      notes.remove_prefix(std::min(notes.size(), sizeof note + padded(note.n_namesz)));
      const std::string_view body = notes.substr(0, note.n_descsz);
      notes.remove_prefix(std::min(notes.size(), padded(note.n_descsz)));
      if (note.n_type == NT_FILE) {
        readFileNames(body, wordSize);
      }
      for (std::size_t at = 0; note.n_type == NT_AUXV && at + 2 * wordSize <= body.size();
           at += 2 * wordSize) {
        if (loadInteger(body, at, wordSize) == AT_RANDOM) {
          onStack_ = loadInteger(body, at + wordSize, wordSize);
        }
      }
    }
  }

  // A count and the page size; each mapping's start, end and offset; and then their names.
  void readFileNames(std::string_view body, std::size_t wordSize) {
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
  std::uint64_t size_ = 0;
  std::map<std::uint64_t, std::string> files_;
  std::uint64_t onStack_ = 0;
};

}  // namespace

MemoryImage openCoreImage(const std::string& path) { return CoreReader(path).read(); }

}  // namespace chaperone
