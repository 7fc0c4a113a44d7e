// The readers of supervised programs: their linkage, call frames, symbols and DWARF.

#include "runtime/unwind/frame_table.h"
#include "runtime/unwind/name_table.h"
#include "shred/elf_file.h"
#include "tests/fuzz/fuzz_input.h"

// libelf 0.188 loses its copy of a damaged string table, and libdw parts of a damaged unit.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so\nleak:libdw.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;
  constexpr std::size_t kStep = 61;

  const std::string_view bytes = fuzz::asText(data, size);
  const fuzz::InputFile file(bytes);
  static_cast<void>(
      shred::readLinkage(file.path(), [](std::string_view name) { return name.starts_with('.'); }));
  FrameTable ofFile(ElfFile::open(file.path()));
  FrameTable ofImage(ElfFile::ofImage(std::string(bytes)));
  NameTable names(ElfFile::open(file.path()), "program",
                  [](const std::string& path) { return path; });
  for (std::size_t offset = 0; offset < size; offset += kStep) {
    const std::uint64_t address = ofFile.addressOf(offset).value_or(offset);
    ofFile.ruleAt(address);
    ofImage.ruleAt(address);
    names.placesAt(address);
  }
  return 0;
}
