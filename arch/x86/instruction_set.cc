#include "arch/linux/abi/instruction_set.h"

#include <sys/mman.h>

#include <array>

namespace chaperone {

const InstructionSet& instructionSet() {
  static constexpr std::array<std::uint64_t, 1> kLargePages{1ULL << 30};
  static constexpr InstructionSet kX86{.lowAddressFlag = MAP_32BIT,
                                       .tagBits = 0,
                                       .largePageSizes = kLargePages,
                                       .forgetsCalls = false,
                                       .wideCall = "\x0f\x05",
                                       .narrowCall = "\xcd\x80",
                                       .codeAlignment = 1};
  return kX86;
}

}  // namespace chaperone
