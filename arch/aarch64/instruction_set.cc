#include "arch/linux/abi/instruction_set.h"

#include <array>

namespace chaperone {

const InstructionSet& instructionSet() {
  // Of all three base page sizes.
  static constexpr std::array<std::uint64_t, 4> kLargePages{32ULL << 20, 512ULL << 20, 1ULL << 30,
                                                            16ULL << 30};
  static constexpr InstructionSet kAarch64{.lowAddressFlag = 0,
                                           .tagBits = 0xffULL << 56,
                                           .largePageSizes = kLargePages,
                                           .forgetsCalls = true,
                                           .wideCall = {"\x01\x00\x00\xd4", 4},
                                           .narrowCall = {},
                                           .codeAlignment = 4};
  return kAarch64;
}

}  // namespace chaperone
