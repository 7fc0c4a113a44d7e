#include "arch/linux/task/nursery.h"

#include <sched.h>

#include <csignal>

#include "arch/linux/host/proc_files.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr auto kCheckInterval = 50ms;

constexpr auto kOrphanWait = 1s;

// Only for a child whose parent seems alive, as it does after CLONE_PARENT.
constexpr auto kLongestWait = 30s;

// When in doubt, take the descriptors as shared, the mounts as new and the memory as not shared.
constexpr std::uint64_t kCautiousFlags = CLONE_FILES | CLONE_NEWNS;

std::uint64_t cloneFlagsOf(Task& parent) {
  try {
    const std::optional<RawCall> call = parent.callInRegisters();
    if (!call) {
      return kCautiousFlags;
    }
    const auto first = static_cast<std::uint64_t>(call->args[0]);
    switch (call->id) {
      case Sys::clone:
        return first;
      case Sys::clone3:
        // The flags are locked only in a confined tree; elsewhere they may have changed since.
        return loadInteger(readBytes(parent.tracee(), Address{first}, sizeof first), 0,
                           sizeof first) |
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

}  // namespace

void Nursery::parkUnclaimed(const WaitEvent& firstStop) {
  Kernel& kernel = *tree_->kernel;
  if (isEmpty()) {
    nextCheck_ = kernel.now() + kCheckInterval;
  }
  tree_->parking.forget(firstStop.tid);
  tree_->parking.add(firstStop, until::ParentReports{kernel.now()});
  // A child inherits PTRACE_O_TRACEEXIT, so one that is killed stops once more, and no signal ends
  // that stop.
  if (firstStop.kind == WaitEvent::Kind::Exiting) {
    kernel.resume(firstStop.tid, RunUntil::FilteredCall, 0);
  }
}

Task* Nursery::claim(Task& parent) {
  Kernel& kernel = *tree_->kernel;
  KernelCall* call = parent.call();
  if (call != nullptr) {
    call->atExit.remove<at_exit::CatchUntracedChild>();
  }
  const std::optional<int> tid = kernel.eventMessage(parent.tid());
  if (!tid || (!tree_->parking.holds(*tid) && !kernel.isOurs(*tid))) {
    return nullptr;
  }
  Task& child = kernel.signalThread(parent.pid(), *tid, 0)
                    ? tree_->tasks.addThread(parent, *tid)
                    : tree_->tasks.addChild(parent, *tid, cloneFlagsOf(parent));
  const bool isRewritten = call != nullptr && call->hasChangedRegisters();
  child.become(phase::Newborn{isRewritten ? std::optional(call->original) : std::nullopt});
  return &child;
}

void Nursery::dropOrphans() {
  Kernel& kernel = *tree_->kernel;
  const Clock::time_point now = kernel.now();
  if (now < nextCheck_) {
    return;
  }
  nextCheck_ = now + kCheckInterval;
  for (const ParkedStop& stop : std::deque(tree_->parking.queue<until::ParentReports>())) {
    const int tid = stop.event.tid;
    const auto parent =
        static_cast<int>(numberAt(fieldOf(kernel.procFile(tid, "status"), "PPid")).value_or(0));
    const bool isOverdue = now - std::get<until::ParentReports>(stop.reason).since >
                           (tree_->tasks.find(parent) != nullptr ? kLongestWait : kOrphanWait);
    // A thread dies with its process anyway.
    const bool isProcess = kernel.signalThread(tid, tid, 0);
    if (!isProcess || (!isOverdue && tree_->tasks.size() != 0)) {
      continue;
    }
    if (!tree_->isAttached) {
      kernel.killProcess(tid);
    } else if (kernel.detach(tid)) {
      tree_->parking.forget(tid);
    }
  }
}

void finishBirth(Task& task) {
  if (const auto* newborn = task.in<phase::Newborn>();
      newborn != nullptr && newborn->rewrittenCall) {
    const SpelledCall& call = *newborn->rewrittenCall;
    task.changeRegisters(
        [&](Registers& registers) { registers.restoreArguments(*call.abi, call.registers()); });
  }
}

void killEscapedChild(Task& parent, int childPid) {
  if (sharesOurPidNamespace(parent.tid()) &&
      statusNumber(childPid, "PPid") == static_cast<std::uint64_t>(parent.pid())) {
    parent.kernel().killProcess(childPid);
  }
  parent.sendSignal(SIGKILL);
  parent.tree().notices.push_back(
      {parent.pid(), Action::Kill, "the process raced clone3 to make an untraced child"});
}

}  // namespace chaperone
