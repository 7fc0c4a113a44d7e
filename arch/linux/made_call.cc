#include "arch/linux/made_call.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

[[noreturn]] void refuse(Sys call, std::string_view cause) {
  throw ArgumentError(
      ENOSYS, ArgumentError::Blame::Monitor,
      fmt::format("cannot make the call {} in this process: {}", callInfo(call).name, cause));
}

// ppoll(2) and its kin keep their own mask until the handler has been entered. PTRACE_GETSIGMASK
// shows the one to come back, and PTRACE_SETSIGMASK would lose the other.
bool hasTemporaryMask(const Task& task) {
  std::uint64_t lasting = 0;
  return ::ptrace(PTRACE_GETSIGMASK, task.tid(), sizeof lasting, &lasting) == 0 &&
         numberAt(fieldOf(readProcFile(task.tid(), "status"), "SigBlk"), 0, 16) != lasting;
}

bool hasUnknownFilter(const Task& task) {
  return task.tree().isAttached && statusNumber(task.tid(), "Seccomp").value_or(1) != 0 &&
         statusNumber(task.tid(), "Seccomp_filters").value_or(1) !=
             statusNumber(::getpid(), "Seccomp_filters").value_or(0);
}

}  // namespace

void requireInjectable(Task& task, Sys call) {
  traceNotifiedCall(task);
  const std::optional<Registers> registers = task.registers();
  if (!registers) {
    return;  // it has died, which the Injector reports
  }
  if (!task.state().call) {
    refuse(call, "its exec has succeeded, and the old program is gone");
  }
  if (static_cast<std::int64_t>(toNumber(registers->instructionPointer())) < 0) {
    refuse(call, "the kernel is emulating its current call");
  }
  const bool wasInterrupted = isRestartCode(registers->result()) || registers->result() == -EINTR;
  if (!task.isAtCallEntry() && wasInterrupted && hasTemporaryMask(task)) {
    refuse(call, "it is about to handle a signal that it had unblocked for one call");
  }
  if (hasUnknownFilter(task)) {
    refuse(call, "it had a seccomp filter before the attach");
  }
}

std::int64_t Task::makeCall(Sys id, std::span<const CallArgument> arguments) try {
  requireInjectable(*this, id);
  if (state_.isGone) {
    return -ESRCH;
  }
  ArgValues values{};
  std::vector<LockRegion::Lease> leases;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    values.at(i) = arguments[i].number;
    if (const std::optional<std::string_view>& bytes = arguments[i].bytes) {
      const Slot slot = leases.emplace_back(regionOf(*this).lease(bytes->size() + 1)).slot();
      bytes->copy(slot.bytes.data(), bytes->size());
      values.at(i) = static_cast<std::int64_t>(toNumber(slot.address));
    }
  }

  Injector injector(*this);
  if (const std::string_view objection = injector.objectionTo(id, values); !objection.empty()) {
    refuse(id, objection);
  }
  if (NameGate::accessOf(*this, id) == NameGate::Access::Change &&
      !tree_->gate.awaitThoseInside(*this)) {
    refuse(id, "it could change the meaning of a name that a stalled call has yet to look up");
  }
  const std::int64_t result = injector.call(id, values);
  return isRestartCode(result) ? -EINTR : result;
} catch (const ArgumentError&) {
  // A thread that dies while its region is being made is no limit of ours.
  if (state_.isGone || isDying(tid_)) {
    return -ESRCH;
  }
  throw;
}

}  // namespace chaperone
