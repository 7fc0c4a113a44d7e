#pragma once

#include <map>
#include <optional>

#include "arch/linux/task/tree.h"

namespace chaperone {

// Brings new threads and processes into the tree. A child's first stop can arrive before its
// parent's fork event; it stays stopped until then, since only its parent has its supervisors.
class Nursery {
 public:
  explicit Nursery(Tree& tree) : tree_(&tree) {}

  void holdUnclaimed(const WaitEvent& firstStop);
  void forget(int tid) { unclaimed_.erase(tid); }
  [[nodiscard]] bool isEmpty() const { return unclaimed_.empty(); }

  // At the parent's fork, vfork or clone event. Null if the child has already gone.
  Task* claim(Task& parent);

  // A parent that is killed in the middle of a fork never reports its child. Such a child has no
  // supervisors, so it is killed, or let go if we have only attached.
  [[nodiscard]] Deadline nextCheck() const { return unclaimed_.empty() ? Deadline{} : nextCheck_; }
  void dropOrphans();

 private:
  struct Unclaimed {
    WaitEvent firstStop;
    Clock::time_point since;
  };

  Tree* tree_;
  std::map<int, Unclaimed> unclaimed_;
  Clock::time_point nextCheck_;
};

// At the exit of a clone3 that made no event: another thread slipped in CLONE_UNTRACED.
void killEscapedChild(Task& parent, int childPid);

}  // namespace chaperone
