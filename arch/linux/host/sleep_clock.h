#pragma once

#include <cstdint>
#include <optional>

#include "runtime/backend/backend.h"

namespace chaperone {

// When a sleeping thread fell asleep, which is how we learn the start of a call that never stopped.
struct SleepStart {
  Clock::time_point time;  // never earlier than the truth
  std::uint64_t switches;  // its voluntary context switches so far, which identify this sleep
};

// Reads the scheduler's statistics. Nothing if the thread is awake, or the kernel has none.
std::optional<SleepStart> findSleepStart(int tid);

std::optional<std::uint64_t> voluntarySwitches(int tid);

}  // namespace chaperone
