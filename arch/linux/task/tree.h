#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "arch/linux/host/kernel.h"
#include "arch/linux/task/gate.h"
#include "arch/linux/task/parking.h"
#include "arch/linux/task/stop_counts.h"
#include "arch/linux/task/task_table.h"
#include "arch/linux/task/waiter.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// What the parts of the backend share.
struct Tree {
  Kernel* kernel;
  std::function<std::unique_ptr<Tracee>(Task&)> makeTracee;

  bool confining = false;
  bool pushesDown = true;
  bool watchesNames = false;
  bool refusesDetachedFiles = false;
  bool mayRelay = false;    // see relay.h
  bool isAttached = false;  // the processes are not ours to kill

  bool mayHaveNewRoots = false;  // see root_and_rights.h

  TaskTable tasks;
  Waiter waiter{*kernel, tasks};
  Parking parking;
  Gate gate{*kernel, parking};
  std::deque<stop::Notice> notices;
  StopCounts counts;

  // Threads that are giving back pages which they share with a relative.
  std::vector<int> leavingRelatives;

  // Opening one takes as long as the rest of a small release, so the last few stay open.
  std::deque<std::shared_ptr<Descriptor>> recentFiles;

  // When the next timed wait that we have restarted is due; may be early.
  Deadline nextWaitDeadline;

  Clock::time_point lastDelayCheck;  // see delays.h
};

}  // namespace chaperone
