#include "arch/linux/task/gate.h"

#include <sys/ptrace.h>

#include <algorithm>
#include <array>
#include <thread>

#include "arch/linux/task/call_progress.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"
#include "runtime/syntax/call_list.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kFirstCheck = 100us;
constexpr Clock::duration kLongestCheck = 5ms;

// Unlinking and removing a directory count, since another kind of file can then take the name.
// Making a directory does not: the resolver takes a missing one for an empty one.
constexpr std::array kNameChangers{Sys::rename,     Sys::renameat, Sys::renameat2, Sys::link,
                                   Sys::linkat,     Sys::symlink,  Sys::symlinkat, Sys::unlink,
                                   Sys::unlinkat,   Sys::mount,    Sys::umount2,   Sys::move_mount,
                                   Sys::pivot_root, Sys::chroot,   Sys::fchroot,   Sys::chdir,
                                   Sys::fchdir,     Sys::setns,    Sys::rmdir,     Sys::unshare};

constexpr std::array kDescriptorChangers{Sys::close, Sys::close_range, Sys::dup2, Sys::dup3};

bool contains(std::span<const Sys> calls, Sys call) {
  return std::ranges::find(calls, call) != calls.end();
}

bool mayLookUp(Sys call) {
  return std::ranges::any_of(callInfo(call).args, [](const ArgInfo& arg) {
    return arg.kind == ArgKind::Path || arg.meaning == IntMeaning::Descriptor;
  });
}

Progress nudge(Task& task) {
  const Progress progress = progressOf(task);
  if (progress == Progress::MayLookUpAgain && !task.state().awaitsInterrupt) {
    task.interrupt();
  }
  return progress;
}

bool hasGoneThrough(Task& task) {
  const std::optional<CallStop> stop = CallStop::read(task.tid());
  if (!stop) {
    return nudge(task) == Progress::PastLookup;
  }
  // A call that was judged before the filter stops there once more, with its lookup still ahead.
  const std::optional<KernelCall>& call = task.state().call;
  if (stop->kind == CallStop::Kind::Seccomp && stop->isOurFilter && call &&
      call->enteredBeforeFilter) {
    task.tree().waiter.dropStopOf(task.tid());
    ++task.state().stops;
    task.resume();
    return false;
  }
  return true;
}

}  // namespace

Subscription NameGate::nameChangers() { return subscribeTo(kNameChangers); }

Subscription NameGate::descriptorChangers() { return subscribeTo(kDescriptorChangers); }

NameGate::Access NameGate::accessOf(Task& task, Sys call) {
  const bool confining = task.tree().confining;
  const ThreadGroup& group = task.group();
  // pidfd_getfd must not overlap with the making of a region: it could take the unsealed file.
  if ((confining && (contains(kNameChangers, call) || call == Sys::pidfd_getfd)) ||
      ((confining || group.coverage.watchesDescriptors) && contains(kDescriptorChangers, call))) {
    return Access::Change;
  }
  return mayLookUp(call) || group.memory.awaitsGuardedRegion ? Access::Lookup : Access::None;
}

bool NameGate::changesNames(Sys call) { return contains(kNameChangers, call); }

bool NameGate::isOpenFor(Access access) const {
  return std::ranges::all_of(inside_, [&](const Visitor& visitor) {
    return access == Access::Lookup && visitor.access == Access::Lookup;
  });
}

bool NameGate::isPausedFor(const Task& task) const {
  return std::ranges::any_of(inside_, [&](const Visitor& visitor) {
    return visitor.access == Access::Pause && visitor.task != &task;
  });
}

void NameGate::restartChecks() {
  checkInterval_ = kFirstCheck;
  nextCheck_ = Clock::now() + checkInterval_;
}

bool NameGate::admit(Task& task, Access access, const WaitEvent& event) {
  if (access == Access::None || ((event.wasHeld || waiting_.empty()) && isOpenFor(access))) {
    return true;
  }
  if (!hasQueue()) {
    restartChecks();
  }
  waiting_.push_back({&task, access, event});
  waiting_.back().event.wasHeld = true;
  return false;
}

bool NameGate::admitStop(Task& task, const WaitEvent& event) {
  // An exec waits for its other threads to end, and stops under its leader's id.
  if (!isPausedFor(task) || event.ptraceEvent == PTRACE_EVENT_EXIT ||
      event.ptraceEvent == PTRACE_EVENT_EXEC) {
    return true;
  }
  if (!hasQueue()) {
    restartChecks();
  }
  paused_.push_back({&task, Access::None, event});
  return false;
}

std::optional<WaitEvent> NameGate::nextAdmitted() {
  const bool resumesPaused = !paused_.empty() && !isPausedFor(*paused_.front().task);
  if (!resumesPaused && (waiting_.empty() || !isOpenFor(waiting_.front().access))) {
    return std::nullopt;
  }
  std::deque<Visitor>& queue = resumesPaused ? paused_ : waiting_;
  const WaitEvent event = queue.front().event;
  queue.pop_front();
  restartChecks();
  return event;
}

void NameGate::enter(Task& task, Access access) { inside_.push_back({&task, access, {}}); }

void NameGate::leave(const Task& task) {
  std::erase_if(inside_, [&](const Visitor& visitor) { return visitor.task == &task; });
}

void NameGate::forget(const Task& task) {
  leave(task);
  for (std::deque<Visitor>* queue : {&waiting_, &paused_}) {
    std::erase_if(*queue, [&](const Visitor& visitor) { return visitor.task == &task; });
  }
}

bool NameGate::awaitThoseInside(const Task& caller) const {
  const Clock::time_point limit = Clock::now() + kLongestStall;
  for (const Visitor& visitor : inside_) {
    while (visitor.task != &caller && !hasGoneThrough(*visitor.task)) {
      if (Clock::now() > limit) {
        return false;
      }
      std::this_thread::sleep_for(kFirstCheck);
    }
  }
  return true;
}

bool NameGate::holdsId(int tid) const {
  return std::ranges::any_of(inside_, [&](const Visitor& visitor) {
    const std::optional<KernelCall>& call = visitor.task->state().call;
    return call && std::ranges::count(call->heldIds, tid) > 0 &&
           nudge(*visitor.task) != Progress::PastLookup;
  });
}

void NameGate::dismissSleepers() {
  if (!hasQueue() || Clock::now() < nextCheck_) {
    return;
  }
  std::erase_if(
      inside_, [](const Visitor& visitor) { return nudge(*visitor.task) == Progress::PastLookup; });
  checkInterval_ = std::min(2 * checkInterval_, kLongestCheck);
  nextCheck_ = Clock::now() + checkInterval_;
}

}  // namespace chaperone
