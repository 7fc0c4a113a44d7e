#include "arch/linux/abi/frame_layout.h"

#include <limits>

namespace chaperone {
namespace {

// Each psABI's DWARF numbers.
struct Numbers {
  std::size_t framePointer;
  std::size_t stackPointer;
  std::size_t programCounter;  // the last
};
constexpr Numbers kWide{6, 7, 16};
constexpr Numbers kNarrow{5, 4, 8};

}  // namespace

FrameLayout frameLayout(std::uint32_t wordSize) {
  return {.framePointer = (wordSize == 4 ? kNarrow : kWide).framePointer};
}

// A 64-bit program's stack lies above 4 GiB, unless it has gone out of its way.
ThreadRegisters registersAt(SleepPoint point) {
  const bool isNarrow =
      (point.stackPointer | point.programCounter) <= std::numeric_limits<std::uint32_t>::max();
  const Numbers& numbers = isNarrow ? kNarrow : kWide;
  ThreadRegisters registers{.values = std::vector<std::uint64_t>(numbers.programCounter + 1),
                            .stackPointer = numbers.stackPointer,
                            .programCounter = point.programCounter,
                            .wordSize = isNarrow ? 4U : 8U};
  registers.values.at(numbers.stackPointer) = point.stackPointer;
  registers.values.at(numbers.programCounter) = point.programCounter;
  return registers;
}

}  // namespace chaperone
