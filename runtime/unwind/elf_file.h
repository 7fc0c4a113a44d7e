#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chaperone/descriptor.h"

namespace chaperone {

// What tells one version of a file from another.
struct FileVersion {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t changed = 0;

  auto operator<=>(const FileVersion&) const = default;
};

// Nothing unless it is a regular file.
std::optional<FileVersion> versionOf(const std::string& path);

// An ELF file that the program may have made up, and may change at any time. libelf copies the
// parts that are asked for into our own memory, until close().
class ElfFile {
 public:
  // A sparse or compressed file can claim any size, so no reader loads more than this.
  static constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 30;

  struct Section {
    Elf_Scn* handle;
    GElf_Shdr header;
    std::string_view name;
  };

  // Null unless it is ELF, and a regular file of this version if one is given.
  static std::unique_ptr<ElfFile> open(const std::string& path,
                                       std::optional<FileVersion> version = std::nullopt);
  static std::unique_ptr<ElfFile> ofImage(std::string image);

  // Lets go of the descriptor, which would keep a file system busy.
  void close();

  [[nodiscard]] Elf* get() const { return elf_.get(); }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section(std::string_view name) const;

  // The size of the sections whose names begin so, once they are decompressed. Any number over
  // kMostBytes means just that.
  [[nodiscard]] std::uint64_t loadedSize(std::string_view prefix) const;

  // Empty if it has none.
  [[nodiscard]] std::string_view buildId() const;

  // The CRC-32 by which .gnu_debuglink knows a file.
  [[nodiscard]] std::optional<std::uint32_t> checksum() const;

 private:
  bool readSections();

  Descriptor file_;
  std::string image_;
  std::uint64_t size_ = 0;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<Section> sections_;
};

}  // namespace chaperone
