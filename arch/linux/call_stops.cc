#include "arch/linux/call_stops.h"

#include <sys/wait.h>

#include <cerrno>
#include <memory>
#include <utility>

#include "arch/linux/memory/tentative_release.h"
#include "arch/linux/names/gate_rules.h"
#include "arch/linux/restart/last_call.h"
#include "arch/linux/restart/resumed_wait.h"
#include "arch/linux/restart/resumption.h"
#include "arch/linux/task/call_rewrite.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/nursery.h"
#include "arch/linux/task/own_filters.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

void beginCall(Task& task, const CallStop& entry, std::optional<Notification> notification) {
  task.tree().gate.leave(task);  // an emulated vsyscall has no exit
  auto call = std::make_unique<KernelCall>();
  call->original.abi = entry.abi;
  if (entry.kind == CallStop::Kind::Entry) {
    call->route = KernelCall::Route::Stepped;
  }
  task.become(phase::AtEntry{std::move(call), notification});
}

Handled handleEntry(StoppedTask stop, const CallStop& entry) {
  Task& task = stop.task();
  if (entry.number == -1) {
    return {std::move(stop)};
  }
  // Untraced, a filter's SECCOMP_RET_TRACE means ENOSYS, and so it does for the program's own.
  if (!entry.isOurFilter || hasOutrankedOwnFilter(task) || entry.abi == nullptr ||
      (static_cast<std::uint32_t>(entry.number) & entry.abi->refusedBits) != 0) {
    skipCall(task, -ENOSYS);
    return {std::move(stop)};
  }

  const AbiCall* row = findAbiCall(*entry.abi, entry.number, entry.registers[0]);
  const GateAccess access = gateAccessOf(task, row != nullptr ? row->id : Sys::unknown);
  if (!task.tree().gate.admits(access, stop.event())) {
    std::move(stop).park(until::GateOpens{access});
    return {};
  }
  if (task.group().memory.awaitsFixedRegion) {
    installFixedRegion(task);
  }
  if (task.state().unfiltered) {
    completeFilter(task);
  }

  SpelledCall& call = task.currentCall().original;
  try {
    call = SpelledCall::decode(task.tracee(), *entry.abi, entry.number, entry.registers);
  } catch (const ArgumentError& error) {
    if (error.blame() == ArgumentError::Blame::Program || task.tree().confining) {
      skipCall(task, -error.code());
    }
    return {std::move(stop)};
  }
  if (task.isGone()) {
    return {std::move(stop)};
  }
  return {std::move(stop), stop::CallEntry{&task.tracee(), &call.raw}};
}

// Carries out the exit actions that come before the report.
struct EarlyExitAction {
  Task* task;
  std::int64_t kernelResult;
  std::int64_t result;  // as the program is to see it

  void operator()(at_exit::LeaveGate /*action*/) const { task->tree().gate.leave(*task); }
  void operator()(at_exit::CloseAnchor anchor) const {
    Injector(*task).call(Sys::close, {anchor.fd});
  }
  void operator()(const at_exit::SettleFilter& action) const {
    settleOwnFilter(*task, action.filter, kernelResult);
  }
  void operator()(const at_exit::SettleRelease& action) const {
    settleRelease(*task, *action.release, kernelResult);
  }
  void operator()(at_exit::CatchUntracedChild /*action*/) const {
    if (result > 0) {
      killEscapedChild(*task, static_cast<int>(result));
    }
  }

  // These come later: the first in handleExit(), and the others in concludeExit().
  void operator()(at_exit::Report /*action*/) const {}
  void operator()(at_exit::RestoreRegisters /*action*/) const {}
  void operator()(at_exit::RestoreFirstArgument /*action*/) const {}
  void operator()(const at_exit::FreeSlot& /*action*/) const {}
  void operator()(at_exit::StopSharingPages /*action*/) const {}
};

// Another thread's checked name may lead through the same number as an anchor.
bool mayCloseAnchors(Task& task, const WaitEvent& event) {
  Gate& gate = task.tree().gate;
  gate.leave(task);
  return !task.group().coverage.watchesDescriptors || gate.admits(GateAccess::Change, event);
}

Handled handleExit(StoppedTask stop, std::int64_t kernelResult) {
  Task& task = stop.task();
  KernelCall& call = task.currentCall();
  if (call.atExit.has<at_exit::CloseAnchor>() && !mayCloseAnchors(task, stop.event())) {
    std::move(stop).park(until::GateOpens{GateAccess::Change});
    return {};
  }
  noteWaitAtExit(task, kernelResult);
  const std::optional<std::int64_t> timedOut = resumption::timedOutResult(task, kernelResult);
  task.in<phase::AtExit>()->newResult = timedOut;
  const std::int64_t result = timedOut.value_or(call.answer.value_or(kernelResult));
  while (const std::optional<ExitAction> action = call.atExit.takeEarly()) {
    std::visit(EarlyExitAction{&task, kernelResult, result}, *action);
  }
  if (!call.atExit.has<at_exit::Report>()) {
    return {std::move(stop)};
  }
  const bool interrupted = isRestartCode(result);
  return {std::move(stop),
          stop::CallExit{&task.tracee(), interrupted ? -EINTR : result, interrupted}};
}

// A thread that is stepped also stops at the exit of a call whose entry we have not seen.
void beginExit(Task& task) {
  OwnedCall call = task.takeCall();
  task.become(phase::AtExit{call ? std::move(call) : std::make_unique<KernelCall>()});
}

// Lets restart/ put the next piece of a transfer in the call's place.
void prepareSteppedEntry(Task& task, CallStop& entry) {
  last_call::atEntry(task);
  // From the registers, since the kernel's own report may keep the old first argument.
  if (const auto registers = resumption::atEntry(task) ? task.registers() : std::nullopt) {
    entry.number = registers->callNumber();
    entry.registers = registers->arguments(*entry.abi);
  }
}

}  // namespace

void beginNotifiedCall(Task& task, const Notification& notification) {
  beginCall(task, entryOf(notification), notification);
}

bool isCallStop(const StoppedTask& stop) {
  const KernelCall* call = stop.task().call();
  return stop.event().kind == WaitEvent::Kind::Call ||
         (stop.event().kind == WaitEvent::Kind::Interrupt && call != nullptr &&
          call->route == KernelCall::Route::Notified);
}

Handled handleCallStop(StoppedTask stop) {
  Task& task = stop.task();
  if (const Notification* notification = task.notification()) {
    return handleEntry(std::move(stop), entryOf(*notification));
  }
  if (stop.event().kind == WaitEvent::Kind::Interrupt) {
    beginExit(task);
    const std::optional<std::int64_t> result = resultOfNotifiedCall(task, stop.event().signal);
    return result ? handleExit(std::move(stop), *result) : Handled{std::move(stop)};
  }

  std::optional<CallStop> info = task.callStop();
  if (!info || info->kind == CallStop::Kind::None) {
    std::move(stop).abandon();
    return {};
  }
  if (info->kind == CallStop::Kind::Exit) {
    beginExit(task);
    return handleExit(std::move(stop), info->result);
  }
  if (info->kind == CallStop::Kind::Entry && !stop.event().isRepeated) {
    prepareSteppedEntry(task, *info);
  }
  if (info->kind == CallStop::Kind::Seccomp && task.call() != nullptr &&
      task.call()->enteredBeforeFilter()) {
    if (!info->isOurFilter) {
      skipCall(task, -ENOSYS);
    }
    return {std::move(stop)};  // judged at the stop before
  }
  beginCall(task, *info, std::nullopt);
  return handleEntry(std::move(stop), *info);
}

void concludeEntry(Task& task) {
  if (!task.currentCall().answer) {
    keepUnderTrace(task);
    enterGate(task);
  }
}

// No other verdict can have come to rest on an anchor, since no other stop was handled meanwhile.
void forsakeCall(Task& task) {
  ExitActions& actions = task.currentCall().atExit;
  while (actions.has<at_exit::CloseAnchor>()) {
    const std::optional<ExitAction> action = actions.takeEarly();
    if (const auto* anchor = action ? std::get_if<at_exit::CloseAnchor>(&*action) : nullptr) {
      Injector(task).call(Sys::close, {anchor->fd});
    }
  }
}

void concludeExit(Task& task) {
  const KernelCall& call = task.currentCall();
  restoreCall(task, task.in<phase::AtExit>()->newResult);
  last_call::afterExit(task);
  if (call.atExit.has<at_exit::RestoreFirstArgument>()) {
    last_call::keepFirstArgument(task, call.original.words[0]);
  }
  task.tree().gate.leave(task);   // it may have been put there in mid-call; see gate_rules.cc
  task.become(phase::AtEvent{});  // which frees the slots
  resumption::afterExit(task);
}

// Only SECCOMP_RET_KILL_THREAD leaves the others running, on the pages that we have overwritten.
void concludeKilledCall(Task& task) {
  KernelCall* call = task.call();
  if (call == nullptr || !call->atExit.has<at_exit::SettleRelease>() ||
      WTERMSIG(task.kernel().eventMessage(task.tid()).value_or(0)) != SIGSYS) {
    return;
  }
  while (const std::optional<ExitAction> action = call->atExit.takeEarly()) {
    if (const auto* settle = std::get_if<at_exit::SettleRelease>(&*action)) {
      settleRelease(task, *settle->release, -ENOSYS);
    }
  }
}

}  // namespace chaperone
