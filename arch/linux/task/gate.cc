#include "arch/linux/task/gate.h"

#include <algorithm>

#include "arch/linux/task/call_progress.h"
#include "arch/linux/task/stopped_task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kFirstCheck = 100us;
constexpr Clock::duration kLongestCheck = 5ms;

// Wakes a thread that sleeps with a lookup ahead of it.
Progress checkOn(Task& task) {
  const Progress progress = progressOf(task);
  if (progress == Progress::MayLookUpAgain && !task.state().awaitsInterrupt) {
    task.interrupt();
  }
  return progress;
}

bool hasGoneThrough(Task& task) {
  const std::optional<CallStop> stop = task.callStop();
  if (!stop) {
    return checkOn(task) == Progress::PastLookup;
  }
  // A call that was judged before the filter stops there once more, with its lookup still ahead.
  if (stop->kind == CallStop::Kind::Seccomp && stop->isOurFilter && task.call() != nullptr &&
      task.call()->enteredBeforeFilter()) {
    task.tree().waiter.dropStopOf(task.tid());
    task.tree().parking.forget(task.tid());
    ++task.state().stops;
    task.moveTo<phase::AtEvent>();
    StoppedTask(task, {.kind = WaitEvent::Kind::Call, .tid = task.tid()}).resume();
    return false;
  }
  return true;
}

}  // namespace

bool Gate::admits(GateAccess access, const WaitEvent& stop) const {
  return access == GateAccess::None ||
         ((stop.hasQueued || parking_->queue<until::GateOpens>().empty()) && isOpenFor(access));
}

bool Gate::isOpenFor(GateAccess access) const {
  return std::ranges::all_of(inside_, [&](const Holder& holder) {
    return access == GateAccess::Lookup && holder.access == GateAccess::Lookup;
  });
}

bool Gate::pauses(int tid) const {
  return std::ranges::any_of(inside_, [&](const Holder& holder) {
    return holder.access == GateAccess::Pause && holder.task->tid() != tid;
  });
}

void Gate::leave(const Task& task) {
  std::erase_if(inside_, [&](const Holder& holder) { return holder.task == &task; });
}

bool Gate::awaitThoseInside(const Task& caller) const {
  const Clock::time_point limit = kernel_->now() + kLongestStall;
  for (const Holder& holder : inside_) {
    while (holder.task != &caller && !hasGoneThrough(*holder.task)) {
      if (kernel_->now() > limit) {
        return false;
      }
      kernel_->sleep(kFirstCheck);
    }
  }
  return true;
}

bool Gate::holdsId(int tid) const {
  return std::ranges::any_of(inside_, [&](const Holder& holder) {
    const KernelCall* call = holder.task->call();
    return call != nullptr && std::ranges::count(call->claim.ids, tid) > 0 &&
           checkOn(*holder.task) != Progress::PastLookup;
  });
}

bool Gate::hasQueue() const {
  return !parking_->queue<until::GateOpens>().empty() ||
         !parking_->queue<until::PauseEnds>().empty();
}

void Gate::restartChecks() {
  checkInterval_ = kFirstCheck;
  nextCheck_ = kernel_->now() + checkInterval_;
}

void Gate::dismissSleepers() {
  if (!hasQueue() || kernel_->now() < nextCheck_) {
    return;
  }
  std::erase_if(inside_,
                [](const Holder& holder) { return checkOn(*holder.task) == Progress::PastLookup; });
  checkInterval_ = std::min(2 * checkInterval_, kLongestCheck);
  nextCheck_ = kernel_->now() + checkInterval_;
}

}  // namespace chaperone
