#pragma once

#include <vector>

#include "arch/linux/host/kernel.h"
#include "arch/linux/task/parking.h"

namespace chaperone {

class Task;

// A fair readers-writer lock over the tree's calls: lookups share it, and a change has it alone.
// names/gate_rules.h says which call is which. A call leaves when it returns, or sleeps where it is
// known to be past its lookup, as in the open of a FIFO. Any other sleeper is woken instead, to
// restart and be checked again.
class Gate {
 public:
  Gate(Kernel& kernel, const Parking& parking) : kernel_(&kernel), parking_(&parking) {}

  // If not, the stop must be parked until GateOpens.
  [[nodiscard]] bool admits(GateAccess access, const WaitEvent& stop) const;
  [[nodiscard]] bool isOpenFor(GateAccess access) const;

  // If so, the thread's stops must be parked until PauseEnds.
  [[nodiscard]] bool pauses(int tid) const;

  void enter(Task& task, GateAccess access) { inside_.push_back({&task, access}); }
  void leave(const Task& task);

  // For a change that cannot be queued. True once no call inside has a lookup ahead of it; false
  // if one still has after some seconds, and the change must then not be made.
  [[nodiscard]] bool awaitThoseInside(const Task& caller) const;

  // Whether a call inside may yet use this id, which must then not pass to another process.
  [[nodiscard]] bool holdsId(int tid) const;

  // While some wait, those inside must be checked for sleep: soon after the queue has begun or
  // moved, and then less and less often.
  [[nodiscard]] bool hasQueue() const;
  [[nodiscard]] Deadline nextCheck() const { return hasQueue() ? nextCheck_ : Deadline{}; }
  void restartChecks();
  void dismissSleepers();

 private:
  struct Holder {
    Task* task;
    GateAccess access;
  };

  Kernel* kernel_;
  const Parking* parking_;
  std::vector<Holder> inside_;
  Clock::time_point nextCheck_;
  Clock::duration checkInterval_{};
};

}  // namespace chaperone
