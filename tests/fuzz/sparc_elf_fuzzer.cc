// ghost-emu's loader and symbol reader. The program is mapped, and never runs.

#include "ghost-emu/loader/loader.h"
#include "ghost-emu/loader/symbols.h"
#include "tests/fuzz/fuzz_input.h"
#include "tests/fuzz/guest_faults.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace chaperone;
  using namespace ghost;

  fuzz::catchGuestFaults();
  const fuzz::InputFile file(fuzz::asText(data, size));
  try {
    ElfFile program(file.path());
    // The input is its own interpreter, so that it cannot name a file of the host's.
    if (!program.interpreter.empty()) {
      program.interpreter = file.path();
    }
    AddressSpace memory(program.is64);
    const std::vector<std::string> words{"A=b"};
    const LoadedProgram loaded =
        loadProgram(memory, program, Sysroot("/nonexistent", program.is64), words, words);
    for (const Region& region : memory.regions()) {
      fuzz::require(region.start < region.end && region.end <= memory.size(),
                    "every mapping lies in the guest's memory");
    }
    static_cast<void>(describeCode(memory, loaded.entry));
  } catch (const LoadError&) {
    return 0;
  }
  return 0;
}
