#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/lock_region.h"
#include "arch/linux/task/space_history.h"
#include "chaperone/descriptor.h"
#include "chaperone/setup.h"
#include "chaperone/subscription.h"

namespace chaperone {

class Task;
struct Recording;

using SharedSubscription = std::shared_ptr<const Subscription>;

// What the backend knows of a process's memory. An exec starts it afresh.
struct AddressSpace {
  std::shared_ptr<LockRegion> region;
  bool awaitsFixedRegion = false;  // it is made at the first call, while there is one thread
  std::string regionFailure;       // why there is none

  // /proc/PID/mem and maps, kept only for a process that we could not read otherwise.
  std::shared_ptr<Descriptor> memoryFile;
  std::shared_ptr<Descriptor> mapsFile;
  bool triedMemoryFile = false;

  // Only where a supervisor watches memory. The file is kept as `memoryFile` is.
  std::shared_ptr<SpaceHistory> history;
  std::shared_ptr<Descriptor> pageMapFile;

  // Only where calls may be recorded. Its owners are the processes that share this memory.
  std::shared_ptr<Recording> recording;
};

// Which of a process's calls stop.
struct Coverage {
  SharedSubscription watched;     // all of them
  SharedSubscription unfiltered;  // those that no filter of ours holds yet; null if none
  bool mayAddFilter = true;
  bool mayRecord = true;
  bool watchesDescriptors = false;
  MemoryWatch memory;

  // The program's own filters, which also judge the calls that we inject. One that we could not
  // read is empty.
  std::vector<std::shared_ptr<const BpfProgram>> ownFilters;

  [[nodiscard]] bool hasOwnFilter() const { return !ownFilters.empty(); }
};

// A traced process.
struct ThreadGroup {
  int pid = 0;
  int parentTid = 0;  // the thread that forked it
  std::vector<Task*> threads;
  AddressSpace memory;
  Coverage coverage;

  // The same number in all processes that may share a descriptor table.
  std::uint64_t descriptorTable = 0;
  bool mayShareDescriptors = false;

  bool mayHaveOwnMounts = false;  // it or an ancestor was cloned with CLONE_NEWNS

  std::optional<int> forcedStatus;  // see forced_exit.h
};

}  // namespace chaperone
