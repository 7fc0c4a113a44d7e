#pragma once

#include <csignal>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "arch/linux/host/listener.h"
#include "arch/linux/task/poll_budget.h"
#include "chaperone/supervisor.h"
#include "runtime/backend/backend.h"

namespace chaperone {

class TaskTable;

struct WaitEvent {
  enum class Kind : std::uint8_t { Stopped, Ended, Notified, Timeout, Quit };

  Kind kind = Kind::Timeout;
  int tid = 0;  // Quit: the sender; Notified: none, since the listener has yet to tell
  int signal = 0;
  int ptraceEvent = 0;
  ProcessEnd how;
  bool wasHeld = false;  // we have seen it before, and made it wait
};

// Collects the tracees' stops in batches, so that none is starved. SIGCHLD and the signals that
// ask us to quit must be blocked.
class Waiter {
 public:
  Waiter(const TaskTable& tasks, Listener& listener) : tasks_(&tasks), listener_(&listener) {}

  static sigset_t awaitedSignals();

  // A task that has ended stays a zombie, unseen by its parent, until reap().
  WaitEvent next(Deadline deadline);
  static void reap(int tid);

  // The next stop of one thread, while all others wait. Nothing if it has died, or if it does not
  // stop within seconds.
  std::optional<WaitEvent> nextFor(int tid);

  // For a zombie that is to stay one: its end is not reported again. 0 for none.
  void overlook(int tid) { overlooked_ = tid; }

  void push(const WaitEvent& event);
  void dropStopOf(int tid);
  [[nodiscard]] bool hasEventOf(int tid) const;

  // False once the task has been reaped.
  static bool isOurs(int tid);

 private:
  struct Lately {
    int tid;
    Clock::time_point when;
  };

  [[nodiscard]] bool isTreeLarge() const;
  void glance();
  void look(Clock::time_point now);
  void sweep();
  void takeEventOf(int tid);
  std::optional<WaitEvent> awaitSignal(Deadline deadline);
  bool awaitListener(Deadline deadline);

  const TaskTable* tasks_;
  Listener* listener_;
  Descriptor signals_;  // beside a listener
  std::deque<WaitEvent> ready_;
  bool needsSweep_ = true;  // a stop may be waiting for which no signal is
  int overlooked_ = 0;
  bool justTimedOut_ = false;
  bool wasNotified_ = false;
  unsigned eventsSinceSignal_ = 0;
  PollBudget budget_;

  // Only in a large tree.
  std::vector<Lately> stoppedLately_;
  Clock::time_point nextSweep_;
};

}  // namespace chaperone
