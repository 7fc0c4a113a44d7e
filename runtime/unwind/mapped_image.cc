#include "runtime/unwind/mapped_image.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "runtime/base/elf_reader.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kLargestImage = 256 << 20;

// The section table is not mapped. Without one, libdw goes by the segments.
template <class Header>
void dropSections(std::string& image) {
  Header header{};
  std::memcpy(&header, image.data(), sizeof header);
  header.e_shoff = 0;
  header.e_shnum = 0;
  header.e_shstrndx = SHN_UNDEF;
  std::memcpy(image.data(), &header, sizeof header);
}

}  // namespace

std::string readMappedImage(const RtIfc& runtime, Inspector& process, const Mapping& part) {
  std::string image;
  for (const Mapping& mapping : process.mappings(kAllMemory)) {
    const std::uint64_t size = mapping.range.size();
    if (mapping.inode != part.inode || mapping.device != part.device || mapping.writable ||
        size > kLargestImage || mapping.offset > kLargestImage - size) {
      continue;
    }
    // The relocated data come last, and may map a page of the tables again.
    const std::uint64_t begin = std::max<std::uint64_t>(mapping.offset, image.size());
    if (const std::uint64_t end = mapping.offset + size; begin < end) {
      image.resize(end);
      std::ignore = runtime.readMemory(Address{mapping.range.begin + (begin - mapping.offset)},
                                       std::span(image).subspan(begin));
    }
    if (!elfHeaderOf(image)) {
      return {};  // such as a JIT's shared memory
    }
  }
  if (image.size() < sizeof(Elf64_Ehdr)) {
    return {};
  }
  image[EI_CLASS] == ELFCLASS32 ? dropSections<Elf32_Ehdr>(image) : dropSections<Elf64_Ehdr>(image);
  return image;
}

}  // namespace chaperone
