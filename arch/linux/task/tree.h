#pragma once

#include <deque>

#include "arch/linux/task/gate.h"
#include "arch/linux/task/task_table.h"
#include "arch/linux/task/waiter.h"
#include "runtime/backend/backend.h"

namespace chaperone {

// What the parts of the backend share.
struct Tree {
  bool confining = false;
  bool pushesDown = true;
  bool watchesNames = false;
  bool isAttached = false;  // the processes are not ours to kill

  bool mayHaveNewRoots = false;  // see likeness.h

  NameGate gate;
  TaskTable tasks;
  Listener listener;
  Waiter waiter{tasks, listener};
  std::deque<stop::Notice> notices;

  // Threads that are giving back pages which they share with a relative.
  std::vector<int> leavingRelatives;

  // When the next timed wait that we have restarted is due; may be early.
  Deadline nextWaitDeadline;
};

}  // namespace chaperone
