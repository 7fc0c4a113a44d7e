#include "live_frames.h"

#include <algorithm>

namespace chaperone::shred {
namespace {

// What start-up code pushes before its first call. No frame that could hold a stack is this small.
constexpr std::uint64_t kEntryFrameSize = 64;

constexpr int kMostFrames = 100'000;

std::uint64_t stackPointerOf(const ThreadRegisters& registers) {
  return registers.values.at(registers.stackPointer);
}

}  // namespace

LiveFrames findLiveFrames(Unwinder& unwinder, const ThreadRegisters& thread, MemoryRange stack) {
  unwinder.start(thread);
  std::uint64_t lowest = stackPointerOf(thread);
  for (int depth = 0; depth < kMostFrames; ++depth) {
    const std::uint64_t pointer = stackPointerOf(unwinder.registers());
    if (pointer + kEntryFrameSize >= stack.end && pointer <= stack.end + kEntryFrameSize) {
      const bool isOnStack = lowest >= stack.begin + thread.redZone && lowest <= pointer;
      return isOnStack ? LiveFrames{std::min(lowest, stack.end) - thread.redZone} : LiveFrames{};
    }
    const Unwinder::Step step = unwinder.step();
    if (step == Unwinder::Step::NoTables) {
      return {.fileWithoutTables = unwinder.fileAt(unwinder.registers().programCounter)};
    }
    if (step == Unwinder::Step::End) {
      return {};
    }
    const std::uint64_t next = stackPointerOf(unwinder.registers());
    if (next < pointer || (!stack.contains(pointer) && stack.contains(next))) {
      // A handler may run on an alternate stack. Any other switch hides the switcher's own frame.
      if (step != Unwinder::Step::Signal) {
        return {};
      }
      lowest = stack.contains(lowest) ? std::min(lowest, next) : next;
    }
  }
  return {};
}

}  // namespace chaperone::shred
