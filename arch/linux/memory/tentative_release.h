#pragma once

#include <vector>

#include "arch/linux/memory/space_files.h"
#include "arch/linux/task/waiter.h"
#include "runtime/backend/raw_call.h"

namespace chaperone {

class Task;

// Lets pages be overwritten before a call that may yet fail. It keeps their contents, and holds the
// process's other threads, until the call has ended.
class TentativeRelease {
 public:
  // The other threads are paused already.
  TentativeRelease(Task& caller, const RawCall& call, SpaceFiles& files, const Ranges& ranges);
  TentativeRelease(const TentativeRelease&) = delete;
  TentativeRelease(TentativeRelease&&) = delete;
  TentativeRelease& operator=(const TentativeRelease&) = delete;
  TentativeRelease& operator=(TentativeRelease&&) = delete;
  ~TentativeRelease();

  // Those that could be saved.
  [[nodiscard]] const Ranges& ranges() const { return ranges_; }

  // True if this stop must wait; it then comes back after finish().
  bool holdsBack(const WaitEvent& event);

  // At the call's exit.
  void finish(Task& caller, std::int64_t result);

 private:
  void restore(Task& caller);

  int callerTid_;
  RawCall call_;
  Ranges ranges_;
  std::vector<char> contents_;
  std::vector<WaitEvent> held_;
};

}  // namespace chaperone
