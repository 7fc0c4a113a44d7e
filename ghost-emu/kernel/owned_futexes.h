#pragma once

#include <cstdint>
#include <ctime>

#include "ghost-emu/kernel/guest_call.h"

// Robust and priority-inheriting futexes, whose word holds the owner's thread id. The host's
// kernel would read that in the wrong byte order, so it only does the sleeping and the waking.

namespace chaperone::ghost {

// A futex that a call names.
struct Futex {
  std::uint64_t address;
  int privateFlag;  // FUTEX_PRIVATE_FLAG, or 0
};

struct Deadline {
  clockid_t clock;
  const timespec* time;  // null for never
};

// FUTEX_LOCK_PI, FUTEX_TRYLOCK_PI and FUTEX_UNLOCK_PI.
Result lockFutex(GuestCall& call, Futex futex, Deadline deadline, bool waits);
Result unlockFutex(GuestCall& call, Futex futex);

// Whether the thread's robust list says that it is about to take this futex.
bool isTakingRobustFutex(const GuestThread& thread, std::uint64_t address);

// FUTEX_WAIT for such a futex. It also ends when the owner has gone without releasing it.
Result waitForRobustFutex(GuestCall& call, Futex futex, std::uint32_t value, Deadline deadline);

// What the kernel does with the calling thread's robust list at an exit or an exec.
void releaseRobustFutexes(const GuestThread& thread);

}  // namespace chaperone::ghost
