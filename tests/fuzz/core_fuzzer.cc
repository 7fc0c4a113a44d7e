// The reader of core files, behind `chaperone residue`.

#include "arch/linux/report/memory_image.h"
#include "chaperone/errors.h"
#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;

  const fuzz::InputFile file(fuzz::asText(data, size));
  try {
    for (const ImageRegion& region : openCoreImage(file.path()).regions) {
      for (const MemoryRange& part : region.parts) {
        fuzz::require(part.begin == part.end || (part.begin < part.end && part.end <= size),
                      "every part lies in the file");
      }
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
