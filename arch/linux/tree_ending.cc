#include "arch/linux/tree_ending.h"

#include <csignal>
#include <utility>

#include "arch/linux/task/call_progress.h"
#include "arch/linux/task/task.h"

namespace chaperone {

bool TreeEnding::begin(int commandPid, const ProcessEnd& how) {
  if (!grace_) {
    return false;
  }
  commandPid_ = commandPid;
  nextStep_ = tree_->kernel->now() + (how.signal != 0 ? Clock::duration{} : *grace_);
  tree_->waiter.overlook(commandPid);
  return true;
}

void TreeEnding::advance() {
  if (!nextStep_ || (tree_->tasks.size() > 0 && tree_->kernel->now() < *nextStep_)) {
    return;
  }
  // A child that is not among these has never run, and will not: its parent cannot claim it now.
  if (tree_->tasks.size() > 0 && !std::exchange(hasKilled_, true)) {
    for (Task* task : tree_->tasks.all()) {
      task->sendSignal(SIGKILL);
    }
    nextStep_ = tree_->kernel->now() + kLongestStall;
    return;
  }
  // Whoever is left is stuck in the kernel, and will run no more of its code.
  tree_->kernel->reap(std::exchange(commandPid_, 0));
  tree_->waiter.overlook(0);
  nextStep_.reset();
}

}  // namespace chaperone
