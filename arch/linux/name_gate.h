#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "arch/linux/waiter.h"
#include "chaperone/subscription.h"

namespace chaperone {

class Task;

// Keeps a checked name's meaning until the kernel has looked it up. It is a fair readers-writer
// lock over the tree: lookups share it, and a call that could change a name's meaning has it
// alone. A call leaves when it returns or sleeps interruptibly, as in the open of a FIFO. One
// that would look its name up after the sleep is woken instead, to restart and be checked again.
class NameGate {
 public:
  enum class Access : std::uint8_t { None, Lookup, Change };

  static Subscription nameChangers();
  static Subscription descriptorChangers();

  // What the task's call may turn out to need.
  static Access accessOf(Task& task, Sys call);

  // If false, the task stays stopped, and its event comes back from nextAdmitted().
  bool admit(Task& task, Access access, const WaitEvent& event);
  std::optional<WaitEvent> nextAdmitted();

  void enter(Task& task, Access access);
  void leave(const Task& task);
  void forget(const Task& task);

  // For a change that the monitor makes itself and so cannot queue: returns once the calls inside
  // have stopped or gone to sleep.
  void awaitThoseInside(const Task& caller) const;

  // While some wait, those inside must be checked for sleep.
  [[nodiscard]] Deadline nextCheck() const { return waiting_.empty() ? Deadline{} : nextCheck_; }
  void dismissSleepers();

 private:
  struct Visitor {
    Task* task;
    Access access;
    WaitEvent event;
  };

  [[nodiscard]] bool isOpenFor(Access access) const;

  std::vector<Visitor> inside_;
  std::deque<Visitor> waiting_;
  Clock::time_point nextCheck_;
  Clock::duration checkInterval_{};
};

}  // namespace chaperone
