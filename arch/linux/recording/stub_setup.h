#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "arch/linux/abi/call_sites.h"
#include "arch/linux/recording/ring_reader.h"
#include "arch/linux/task/task.h"

// Puts the stub, its ring and its detours into a process. Its only thread is at a call's entry.

namespace chaperone {

// What we have changed in an address space. A forked child has a copy.
struct StubCode {
  bool isMapped = false;
  std::set<std::uint64_t> trampolinePages;
  std::vector<Detour> detours;
  std::set<std::uint64_t> triedSites;

  [[nodiscard]] bool overlaps(std::uint64_t start, std::uint64_t size) const;
};

// Maps the stub too, unless that is there. Throws Error if the process is not fit for it.
RingReader::Mapping installRing(Task& task, StubCode& code, const stub::Plans& plans);

// For the call that the thread is making, if its code allows one.
void addDetour(Task& task, StubCode& code);

// Gives the program its own code back. Our pages stay, unused.
void removeDetours(const Task& task, StubCode& code);

}  // namespace chaperone
