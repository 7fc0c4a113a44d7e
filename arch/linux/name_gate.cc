#include "arch/linux/name_gate.h"

#include <algorithm>
#include <array>
#include <thread>

#include "arch/linux/proc_files.h"
#include "arch/linux/task.h"
#include "arch/linux/tree.h"
#include "runtime/call_list.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kFirstCheck = 100us;
constexpr Clock::duration kLongestCheck = 5ms;
constexpr Clock::duration kLongestAwait = 1s;

// Unlinking and removing a directory count, since another kind of file can then take the name.
// Making a directory does not: the resolver takes a missing one for an empty one.
constexpr std::array kNameChangers{Sys::rename,     Sys::renameat, Sys::renameat2, Sys::link,
                                   Sys::linkat,     Sys::symlink,  Sys::symlinkat, Sys::unlink,
                                   Sys::unlinkat,   Sys::mount,    Sys::umount2,   Sys::move_mount,
                                   Sys::pivot_root, Sys::chroot,   Sys::fchroot,   Sys::chdir,
                                   Sys::fchdir,     Sys::setns,    Sys::rmdir};

constexpr std::array kDescriptorChangers{Sys::close, Sys::close_range, Sys::dup2, Sys::dup3};

bool contains(std::span<const Sys> calls, Sys call) {
  return std::ranges::find(calls, call) != calls.end();
}

bool mayLookUp(Sys call) {
  return std::ranges::any_of(callInfo(call).args, [](const ArgInfo& arg) {
    return arg.kind == ArgKind::Path || arg.meaning == IntMeaning::Descriptor;
  });
}

// These wait for buffer space or for a listener's backlog, and then look the socket's name up.
constexpr std::array kLateLookups{Sys::connect, Sys::sendto, Sys::sendmsg, Sys::sendmmsg};

enum class Progress : std::uint8_t { Busy, PastLookup, MayLookUpAgain };

Progress progressOf(Task& task) {
  const char state = stateOf(task.tid());
  if (state != 'S') {
    // A dead leader is not reported while one of its threads lives.
    return state == 'Z' ? Progress::PastLookup : Progress::Busy;
  }
  const std::string wait = readProcFile(task.tid(), "wchan");
  if (wait == "handle_userfault") {
    return Progress::Busy;  // interruptible, but before the lookup and at the program's pleasure
  }
  // A call starts over once it has broken a delegation. A non-dumpable process hides its wait.
  const bool isHidden = wait == "0" && readProcLink(task.tid(), "exe").empty();
  const std::optional<KernelCall>& call = task.state().call;
  const bool isLate = call && call->holdsName && contains(kLateLookups, call->original.raw.id);
  return isLate || wait.starts_with("__break_lease") || isHidden ? Progress::MayLookUpAgain
                                                                 : Progress::PastLookup;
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

bool NameGate::isOpenFor(Access access) const {
  return inside_.empty() || (access == Access::Lookup && inside_.front().access == Access::Lookup);
}

bool NameGate::admit(Task& task, Access access, const WaitEvent& event) {
  if (access == Access::None || ((event.wasHeld || waiting_.empty()) && isOpenFor(access))) {
    return true;
  }
  if (waiting_.empty()) {
    checkInterval_ = kFirstCheck;
    nextCheck_ = Clock::now() + checkInterval_;
  }
  waiting_.push_back({&task, access, event});
  waiting_.back().event.wasHeld = true;
  return false;
}

std::optional<WaitEvent> NameGate::nextAdmitted() {
  if (waiting_.empty() || !isOpenFor(waiting_.front().access)) {
    return std::nullopt;
  }
  const Visitor next = waiting_.front();
  waiting_.pop_front();
  checkInterval_ = kFirstCheck;
  nextCheck_ = Clock::now() + checkInterval_;
  return next.event;
}

void NameGate::enter(Task& task, Access access) { inside_.push_back({&task, access, {}}); }

void NameGate::leave(const Task& task) {
  std::erase_if(inside_, [&](const Visitor& visitor) { return visitor.task == &task; });
}

void NameGate::forget(const Task& task) {
  leave(task);
  std::erase_if(waiting_, [&](const Visitor& visitor) { return visitor.task == &task; });
}

void NameGate::awaitThoseInside(const Task& caller) const {
  const Clock::time_point limit = Clock::now() + kLongestAwait;
  for (const Visitor& visitor : inside_) {
    while (visitor.task != &caller && Clock::now() < limit) {
      if (const char state = stateOf(visitor.task->tid()); state != 'R' && state != 'D') {
        break;
      }
      std::this_thread::sleep_for(kFirstCheck);
    }
  }
}

void NameGate::dismissSleepers() {
  if (waiting_.empty() || Clock::now() < nextCheck_) {
    return;
  }
  std::erase_if(inside_, [](const Visitor& visitor) {
    const Progress progress = progressOf(*visitor.task);
    if (progress == Progress::MayLookUpAgain && !visitor.task->state().awaitsInterrupt) {
      visitor.task->interrupt();
    }
    return progress == Progress::PastLookup;
  });
  checkInterval_ = std::min(2 * checkInterval_, kLongestCheck);
  nextCheck_ = Clock::now() + checkInterval_;
}

}  // namespace chaperone
