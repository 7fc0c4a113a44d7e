// shred's reader of the programs that it supervises.

#include <array>

#include "shred/elf_file.h"
#include "tests/fuzz/fuzz_input.h"

namespace {

// Asks for what the unwinder asks for.
void readFrames(const chaperone::shred::FrameTable* table, std::size_t size) {
  constexpr std::size_t kStep = 61;
  constexpr int kColumns = 17;
  for (std::size_t offset = 0; table != nullptr && offset < size; offset += kStep) {
    if (const auto frame = table->frameAt(offset)) {
      Dwarf_Op* program = nullptr;
      std::size_t length = 0;
      std::array<Dwarf_Op, 3> room{};
      dwarf_frame_info(frame.get(), nullptr, nullptr, nullptr);
      dwarf_frame_cfa(frame.get(), &program, &length);
      for (int column = 0; column < kColumns; ++column) {
        dwarf_frame_register(frame.get(), column, room.data(), &program, &length);
      }
    }
  }
}

}  // namespace

// libelf 0.188 loses its copy of a damaged string table.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so"; }

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;

  const std::string_view bytes = fuzz::asText(data, size);
  const fuzz::InputFile file(bytes);
  static_cast<void>(
      shred::readLinkage(file.path(), [](std::string_view name) { return name.starts_with('.'); }));
  readFrames(shred::FrameTable::ofFile(file.path()).get(), size);
  readFrames(shred::FrameTable::ofImage(std::string(bytes)).get(), size);
  return 0;
}
