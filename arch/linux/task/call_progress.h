#pragma once

#include <chrono>
#include <cstdint>

// How far a running thread's call has got, by where the kernel has it sleep.

namespace chaperone {

class Task;

// How long the whole monitor waits for one thread, before it denies the call that needs the wait.
inline constexpr std::chrono::seconds kLongestStall{5};

enum class Progress : std::uint8_t {
  Busy,            // it may be before its lookup, and will go on by itself
  PastLookup,      // for certain
  MayLookUpAgain,  // or we cannot tell; an interrupt brings it back to us
};

Progress progressOf(Task& task);

}  // namespace chaperone
