#include "arch/linux/task/nursery.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/memory/memory_watch.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr auto kCheckInterval = 50ms;

// Only for a child whose parent seems alive, as it does after CLONE_PARENT.
constexpr auto kLongestWait = 30s;

// When in doubt, take the descriptors as shared, the mounts as new and the memory as not shared.
constexpr std::uint64_t kCautiousFlags = CLONE_FILES | CLONE_NEWNS;

std::uint64_t cloneFlagsOf(Task& parent) {
  const std::optional<CallStop> stop = CallStop::read(parent.tid());
  const std::optional<Registers> registers = parent.registers();
  if (!stop || stop->abi == nullptr || !registers) {
    return kCautiousFlags;
  }
  try {
    const RawCall call = SpelledCall::decode(parent, *stop->abi, registers->callNumber(),
                                             registers->arguments(*stop->abi))
                             .raw;
    const auto first = static_cast<std::uint64_t>(call.args[0]);
    switch (call.id) {
      case Sys::clone:
        return first;
      case Sys::clone3:
        // The flags are locked only in a confined tree; elsewhere they may have changed since.
        return loadInteger(readBytes(parent, Address{first}, sizeof first), 0, sizeof first) |
               (parent.tree().confining ? 0 : CLONE_FILES);
      case Sys::vfork:
        return CLONE_VM;
      default:
        return 0;
    }
  } catch (const ArgumentError&) {
    return kCautiousFlags;
  }
}

bool isThreadOf(int pid, int tid) { return ::tgkill(pid, tid, 0) == 0 || errno != ESRCH; }

}  // namespace

void Nursery::holdUnclaimed(const WaitEvent& firstStop) {
  if (unclaimed_.empty()) {
    nextCheck_ = Clock::now() + kCheckInterval;
  }
  unclaimed_[firstStop.tid] = {firstStop, Clock::now()};
  // A child inherits PTRACE_O_TRACEEXIT, so one that is killed stops once more, and no signal ends
  // that stop.
  if (firstStop.ptraceEvent == PTRACE_EVENT_EXIT) {
    ::ptrace(PTRACE_CONT, firstStop.tid, nullptr, nullptr);
  }
}

Task* Nursery::claim(Task& parent) {
  std::optional<KernelCall>& call = parent.state().call;
  if (call) {
    call->expectsChild = false;
  }
  unsigned long message = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, parent.tid(), nullptr, &message) != 0) {
    return nullptr;
  }
  const auto tid = static_cast<int>(message);
  const auto early = unclaimed_.extract(tid);
  if (early.empty() && !Waiter::isOurs(tid)) {
    return nullptr;
  }
  Task& child = isThreadOf(parent.pid(), tid)
                    ? tree_->tasks.addThread(parent, tid)
                    : tree_->tasks.addChild(parent, tid, cloneFlagsOf(parent));
  child.state().isStopped = true;  // or as good as: it stops before its first instruction
  if (parent.group().memory.history) {
    inheritHistory(parent, child);
  }
  if (call && call->changedRegisters) {
    child.state().inheritedCall = call->original;
  }
  if (!early.empty() && !tree_->waiter.hasEventOf(tid)) {
    tree_->waiter.push(early.mapped().firstStop);
  }
  return &child;
}

void Nursery::dropOrphans() {
  const Clock::time_point now = Clock::now();
  if (now < nextCheck_) {
    return;
  }
  nextCheck_ = now + kCheckInterval;
  std::erase_if(unclaimed_, [&](const auto& entry) {
    const auto& [tid, child] = entry;
    // A thread dies with its process anyway.
    const auto parent = static_cast<int>(statusNumber(tid, "PPid").value_or(0));
    const bool isProcess = isThreadOf(tid, tid);
    const bool isOverdue =
        now - child.since > (tree_->tasks.find(parent) != nullptr ? Clock::duration(kLongestWait)
                                                                  : Clock::duration(1s));
    if (!isProcess || (!isOverdue && tree_->tasks.size() != 0)) {
      return false;
    }
    if (tree_->isAttached) {
      return ::ptrace(PTRACE_DETACH, tid, nullptr, nullptr) == 0;
    }
    ::kill(tid, SIGKILL);
    return false;
  });
}

void killEscapedChild(Task& parent, int childPid) {
  if (sharesOurPidNamespace(parent.tid()) &&
      statusNumber(childPid, "PPid") == static_cast<std::uint64_t>(parent.pid())) {
    ::kill(childPid, SIGKILL);
  }
  parent.sendSignal(SIGKILL);
  parent.tree().notices.push_back(
      {parent.pid(), Action::Kill, "the process raced clone3 to make an untraced child"});
}

}  // namespace chaperone
