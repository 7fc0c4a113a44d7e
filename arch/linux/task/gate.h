#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "arch/linux/task/waiter.h"
#include "chaperone/subscription.h"

namespace chaperone {

class Task;

// Keeps a checked name's meaning until the kernel has looked it up. It is a fair readers-writer
// lock over the tree: lookups share it, and a call that could change a name's meaning has it
// alone. A call leaves when it returns, or sleeps where it is known to be past its lookup, as in
// the open of a FIFO. Any other sleeper is woken instead, to restart and be checked again.
class NameGate {
 public:
  enum class Access : std::uint8_t {
    None,
    Lookup,
    Change,
    Pause,  // as Change, and no other thread gets past any stop
  };

  static Subscription nameChangers();
  static Subscription descriptorChangers();
  static bool changesNames(Sys call);

  // What the task's call may turn out to need.
  static Access accessOf(Task& task, Sys call);

  // If false, the task stays stopped, and its event comes back from nextAdmitted().
  bool admit(Task& task, Access access, const WaitEvent& event);
  bool admitStop(Task& task, const WaitEvent& event);
  std::optional<WaitEvent> nextAdmitted();

  void enter(Task& task, Access access);
  void leave(const Task& task);
  void forget(const Task& task);

  // For a change that cannot be queued. True once no call inside has a lookup ahead of it; false
  // if one still has after some seconds, and the change must then not be made.
  [[nodiscard]] bool awaitThoseInside(const Task& caller) const;

  // Whether a call inside may yet use this id, which must then not pass to another process.
  [[nodiscard]] bool holdsId(int tid) const;

  // While some wait, those inside must be checked for sleep.
  [[nodiscard]] Deadline nextCheck() const { return hasQueue() ? nextCheck_ : Deadline{}; }
  void dismissSleepers();

 private:
  struct Visitor {
    Task* task;
    Access access;
    WaitEvent event;
  };

  [[nodiscard]] bool isOpenFor(Access access) const;
  [[nodiscard]] bool isPausedFor(const Task& task) const;
  [[nodiscard]] bool hasQueue() const { return !waiting_.empty() || !paused_.empty(); }
  void restartChecks();

  std::vector<Visitor> inside_;
  std::deque<Visitor> waiting_;
  std::deque<Visitor> paused_;
  Clock::time_point nextCheck_;
  Clock::duration checkInterval_{};
};

}  // namespace chaperone
