#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "chaperone/inspector.h"
#include "chaperone/supervisor.h"
#include "statistics.h"
#include "unwinder.h"

namespace chaperone::shred {

// Clears the dead part of one process's stacks.
class StackLayer {
 public:
  // Every thread that has run since its last sweep.
  void sweep(RtIfc& runtime, Statistics& statistics);

  // The current thread, which is about to end.
  void sweepEnding(RtIfc& runtime, Statistics& statistics);

  // For a new process or program.
  void forget() { swept_.clear(); }

 private:
  // A thread as its last sweep left it.
  struct Swept {
    std::optional<std::uint64_t> activity;
    SleepPoint point;
    MemoryRange dead;
  };

  static std::optional<Swept> sweepThread(RtIfc& runtime, Inspector& process, Unwinder& unwinder,
                                          const ThreadFacts& thread, Statistics& statistics);

  std::map<int, Swept> swept_;
  Shared<FrameTables> tables_;
};

}  // namespace chaperone::shred
