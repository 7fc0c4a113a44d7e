#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "chaperone/inspector.h"
#include "chaperone/supervisor.h"
#include "chaperone/unwinder.h"
#include "loans.h"
#include "notes.h"
#include "saved_contexts.h"
#include "statistics.h"

namespace chaperone::shred {

// Clears the dead part of one process's stacks.
class StackLayer {
 public:
  struct Surroundings {
    RtIfc& runtime;
    Statistics& statistics;
    Notes& notes;
    Loans& loans;
    bool jumpsAreAnnounced;
  };

  // Every thread that has run since its last sweep.
  void sweep(const Surroundings& around);

  // Whether a sweep after kSecondLook would tell if a thread that was just skipped always will be.
  static constexpr std::chrono::milliseconds kSecondLook{200};
  bool takeWishForSecondLook() { return std::exchange(wantsSecondLook_, false); }

  // Every thread of a process that will not run again.
  void sweepForDump(const Surroundings& around);

  // The current thread, which is about to end.
  void sweepEnding(const Surroundings& around);

  // The current thread is about to jump to the frame at this address.
  void beforeJumpDown(const Surroundings& around, std::uint64_t frame);
  void beforeJumpToZeros(RtIfc& runtime, std::uint64_t frame) const;

  void startProgram();
  void forgetThreads() { threads_.clear(); }

 private:
  // A thread as its last sweep left it.
  struct Swept {
    std::optional<std::uint64_t> activity;
    std::optional<SleepPoint> point;  // nothing if it could not be paused
    MemoryRange dead;
    std::string obstacle;  // why it was skipped
    Clock::time_point skippedSince;
    bool sleepsWithoutTables = false;
  };

  // What has happened to a stack, which a forked child inherits.
  struct Past {
    MemoryRange cleared;
    bool holdsCoroutines = false;
  };

  enum class Occasion : std::uint8_t { Period, End };

  void sweepAll(const Surroundings& around, Occasion occasion);
  void followSkips(const Surroundings& around, const Swept& last, Swept& now);
  Swept sweepThread(const Surroundings& around, Inspector& process, Unwinder& unwinder,
                    const ThreadFacts& thread, Occasion occasion);

  std::map<int, Swept> threads_;
  std::map<std::uint64_t, Past> stacks_;  // by their ends
  bool wantsSecondLook_ = false;
  SavedContexts contexts_;
  Shared<Backtracer> files_;
};

}  // namespace chaperone::shred
