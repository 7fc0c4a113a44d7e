#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "arch/linux/host/memory_ranges.h"
#include "runtime/backend/raw_call.h"

namespace chaperone {

class Task;

// The contents of pages that are overwritten before a call that may yet fail. While it lives, the
// stops of the process's other threads are parked.
struct TentativeRelease {
  TentativeRelease() = default;
  TentativeRelease(const TentativeRelease&) = delete;
  TentativeRelease(TentativeRelease&&) = delete;
  TentativeRelease& operator=(const TentativeRelease&) = delete;
  TentativeRelease& operator=(TentativeRelease&&) = delete;
  ~TentativeRelease();  // clears them

  int callerTid = 0;
  RawCall call;
  Ranges ranges;  // those that could be saved
  std::vector<char> contents;
};

// What decides whether an address space's pages may be overwritten. All the processes that use the
// space point to one of these; it exists only where a supervisor watches memory.
struct SpaceHistory {
  Ranges lent;                         // to a pipe, by vmsplice(2)
  const char* unseenReader = nullptr;  // something that may read any page after its release
  bool hasMovedLentPages = false;
  bool mayBeLocked = false;                        // by mlock(2), which makes madvise(2) fail
  bool mayBeSealed = false;                        // by mseal(2), which makes every release fail
  std::uint64_t highestBreak = ~std::uint64_t{0};  // no lower than the program break
  std::uint64_t expectedBreak = 0;  // unless the last brk(2) failed; 0 if we do not follow it

  bool hasEnded = false;
  std::vector<std::string> notes;
  std::weak_ptr<TentativeRelease> tentative;

  // What a forked child starts with.
  [[nodiscard]] std::shared_ptr<SpaceHistory> forked() const;
};

// What is known of one thread, under the same condition.
struct ThreadHistory {
  std::uint64_t stackLimit = 0;  // 0: its stack is the mapping around `stackEntry`
  std::uint64_t stackEntry = 0;  // its first stack pointer; 0 if unknown
  std::uint64_t robustList = 0;
  std::uint8_t robustWordSize = 0;
  bool stopsAtEnd = false;
};

// The threads of other processes that use the task's memory, and have not left it yet.
std::vector<Task*> foreignUsers(Task& task);

// Tells the user, once for each address space.
void noteOnce(Task& task, const std::string& message);

}  // namespace chaperone
