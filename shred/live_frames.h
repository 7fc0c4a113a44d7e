#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "chaperone/unwinder.h"

namespace chaperone::shred {

struct LiveFrames {
  // The lowest address of the stack that is in use. Nothing unless an unbroken chain of frames
  // leads from the registers to the thread's entry frame, at the end of the stack.
  std::optional<std::uint64_t> lowest;

  // The file whose code had no call-frame information, if that broke the chain.
  std::string fileWithoutTables;
};

LiveFrames findLiveFrames(Unwinder& unwinder, const ThreadRegisters& thread, MemoryRange stack);

}  // namespace chaperone::shred
