#pragma once

#include <cstdint>

#include "chaperone/inspector.h"

// What an unwinder must know of a processor. Each instruction set's folder defines it.

namespace chaperone {

FrameLayout frameLayout(std::uint32_t wordSize);

// As Registers::view(), of a thread that shows no more than this. The other registers are 0.
ThreadRegisters registersAt(SleepPoint point);

}  // namespace chaperone
