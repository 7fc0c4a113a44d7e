#pragma once

#include <chrono>
#include <cstdint>

#include "chaperone/event.h"

namespace chaperone::shred {

using Clock = std::chrono::steady_clock;

// For the whole process tree.
struct Statistics {
  std::uint64_t heapBytes = 0;
  std::uint64_t stackBytes = 0;
  std::uint64_t pageBytes = 0;
  std::uint64_t stacksSkipped = 0;  // times that an unwind did not reach the entry frame
  Clock::duration longestWait{};    // of dead stack for a sweep
  Clock::duration longestPause{};   // of a program for us

  [[nodiscard]] Event describe() const;
};

}  // namespace chaperone::shred
