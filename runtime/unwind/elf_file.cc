#include "runtime/unwind/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "runtime/base/elf_reader.h"

namespace chaperone {
namespace {

std::optional<FileVersion> versionIn(const struct stat& status) {
  if (!S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  // Unsigned, since a file system may report any time.
  const auto seconds = static_cast<std::uint64_t>(status.st_ctim.tv_sec);
  const auto nanoseconds = static_cast<std::uint64_t>(status.st_ctim.tv_nsec);
  return FileVersion{status.st_dev, status.st_ino, status.st_size,
                     static_cast<std::int64_t>((seconds * 1'000'000'000) + nanoseconds)};
}

// Extended numbering, which no linked file needs, has libelf set up billions of entries.
bool hasModestHeader(std::string_view start) {
  const std::optional<GElf_Ehdr> header = elfHeaderOf(start);
  return header && header->e_phnum != PN_XNUM && (header->e_shnum != 0 || header->e_shoff == 0);
}

std::uint64_t decompressedSize(const ElfFile::Section& section) {
  GElf_Chdr compression{};
  if ((section.header.sh_flags & SHF_COMPRESSED) != 0) {
    return gelf_getchdr(section.handle, &compression) != nullptr ? compression.ch_size : 0;
  }
  return section.name.starts_with(".zdebug")
             ? std::max<ssize_t>(dwelf_scn_gnu_compressed_size(section.handle), 0)
             : 0;
}

}  // namespace

std::optional<FileVersion> versionOf(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? versionIn(status) : std::nullopt;
}

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path,
                                       std::optional<FileVersion> version) {
  // Opening a device may have effects, and so may reading a file of /proc, whose size is 0.
  version = version ? version : versionOf(path);
  std::array<char, sizeof(GElf_Ehdr)> start{};
  if (!version || version->size < std::ssize(start)) {
    return nullptr;
  }
  auto file = std::make_unique<ElfFile>();
  file->file_ = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  const int fd = file->file_.get();
  struct stat status{};
  if (fd < 0 || ::fstat(fd, &status) != 0 || versionIn(status) != version ||
      ::pread(fd, start.data(), start.size(), 0) != std::ssize(start) ||
      !hasModestHeader({start.data(), start.size()})) {
    return nullptr;
  }
  file->size_ = static_cast<std::uint64_t>(version->size);
  file->elf_.reset(elf_begin(fd, ELF_C_READ, nullptr));
  return file->readSections() ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::ofImage(std::string image) {
  if (image.size() < sizeof(GElf_Ehdr) || !hasModestHeader(image)) {
    return nullptr;
  }
  auto file = std::make_unique<ElfFile>();
  file->image_ = std::move(image);
  file->size_ = file->image_.size();
  file->elf_.reset(elf_memory(file->image_.data(), file->image_.size()));
  return file->readSections() ? std::move(file) : nullptr;
}

bool ElfFile::readSections() {
  if (elf_kind(get()) != ELF_K_ELF) {
    return false;
  }
  std::size_t names = 0;
  GElf_Shdr header{};
  elf_getshdrstrndx(get(), &names);
  if (gelf_getshdr(elf_getscn(get(), names), &header) != nullptr &&
      (header.sh_size > kMostBytes || (header.sh_flags & SHF_COMPRESSED) != 0)) {
    return false;
  }
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(get(), handle)) != nullptr &&
                                  gelf_getshdr(handle, &header) != nullptr;) {
    if (header.sh_type != SHT_NOBITS) {
      const char* name = elf_strptr(get(), names, header.sh_name);
      sections_.push_back({handle, header, name != nullptr ? name : ""});
    }
  }
  return true;
}

void ElfFile::close() {
  if (file_) {
    elf_cntl(get(), ELF_C_FDDONE);
    file_.reset();
  }
}

const ElfFile::Section* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() ? &*found : nullptr;
}

std::uint64_t ElfFile::loadedSize(std::string_view prefix) const {
  std::uint64_t total = 0;
  for (const Section& section : sections_) {
    if (section.name.starts_with(prefix)) {
      // To learn its other size, libelf loads the section.
      total += std::min(section.header.sh_size, kMostBytes + 1);
      total += total <= kMostBytes ? std::min(decompressedSize(section), kMostBytes + 1) : 0;
    }
  }
  return total;
}

// dwelf_elf_gnu_build_id() would bring libdwfl and two more decompressors into the monitor.
std::string_view ElfFile::buildId() const {
  constexpr std::uint64_t kLargestNote = 4096;
  const Section* notes = section(".note.gnu.build-id");
  Elf_Data* data = notes != nullptr && notes->header.sh_size <= kLargestNote
                       ? elf_getdata(notes->handle, nullptr)
                       : nullptr;
  GElf_Nhdr note{};
  std::size_t name = 0;
  std::size_t id = 0;
  if (data == nullptr || gelf_getnote(data, 0, &note, &name, &id) == 0) {
    return {};
  }
  return {static_cast<const char*>(data->d_buf) + id, note.n_descsz};
}

std::optional<std::uint32_t> ElfFile::checksum() const {
  constexpr std::size_t kPieceSize = 64 << 10;
  if (size_ > kMostBytes) {
    return std::nullopt;
  }
  std::vector<Bytef> piece(kPieceSize);
  uLong sum = 0;
  for (std::uint64_t done = 0; done < size_;) {
    const ssize_t count =
        ::pread(file_.get(), piece.data(), piece.size(), static_cast<off_t>(done));
    if (count <= 0) {
      return std::nullopt;
    }
    sum = ::crc32(sum, piece.data(), static_cast<uInt>(count));
    done += static_cast<std::uint64_t>(count);
  }
  return static_cast<std::uint32_t>(sum);
}

}  // namespace chaperone
