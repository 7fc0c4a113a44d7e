#pragma once

#include "arch/linux/task/tree.h"

namespace chaperone {

// Brings new threads and processes into the tree. A child's first stop can arrive before its
// parent's fork event; it is parked until then, since only its parent has its supervisors.
class Nursery {
 public:
  explicit Nursery(Tree& tree) : tree_(&tree) {}

  void parkUnclaimed(const WaitEvent& firstStop);
  [[nodiscard]] bool isEmpty() const {
    return tree_->parking.queue<until::ParentReports>().empty();
  }

  // At the parent's fork, vfork or clone event. Null if the child has already gone.
  Task* claim(Task& parent);

  // A parent that is killed in the middle of a fork never reports its child. Such a child has no
  // supervisors, so it is killed, or let go if we have only attached.
  [[nodiscard]] Deadline nextCheck() const { return isEmpty() ? Deadline{} : nextCheck_; }
  void dropOrphans();

 private:
  Tree* tree_;

  Clock::time_point nextCheck_;
};

// At a thread's stop. If it is its first, undoes the rewrite of the call that made it.
void finishBirth(Task& task);

// At the exit of a clone3 that made no event: another thread slipped in CLONE_UNTRACED.
void killEscapedChild(Task& parent, int childPid);

}  // namespace chaperone
