#include "arch/linux/call_stops.h"

#include <sys/ptrace.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/memory/tentative_release.h"
#include "arch/linux/names/name_anchor.h"
#include "arch/linux/task/coverage.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/nursery.h"
#include "arch/linux/task/own_filters.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

void endCall(Task& task) {
  task.tree().gate.leave(task);
  task.state().call.reset();
}

CallStopOutcome handleEntry(Task& task, const CallStop& stop, const WaitEvent& event) {
  TaskState& state = task.state();
  Tree& tree = task.tree();
  endCall(task);  // an emulated vsyscall has no exit
  KernelCall& call = state.call.emplace();
  call.original.abi = stop.abi;
  call.enteredBeforeFilter = stop.kind == CallStop::Kind::Entry;
  if (stop.number == -1) {
    return {};
  }
  // Untraced, a filter's SECCOMP_RET_TRACE means ENOSYS, and so it does for the program's own.
  if (!stop.isOurFilter || hasOutrankedOwnFilter(task) || stop.abi == nullptr ||
      (static_cast<std::uint32_t>(stop.number) & stop.abi->refusedBits) != 0) {
    skipCall(task, -ENOSYS);
    return {};
  }

  const AbiCall* row = findAbiCall(*stop.abi, stop.number, stop.registers[0]);
  if (!tree.gate.admit(task, NameGate::accessOf(task, row != nullptr ? row->id : Sys::unknown),
                       event)) {
    traceNotifiedCall(task);  // so that it can be paused while it waits
    state.call.reset();
    return {.isHeld = true};
  }
  if (task.group().memory.awaitsGuardedRegion) {
    installGuardedRegion(task);
  }
  if (state.unfiltered) {
    completeFilter(task);
  }

  try {
    call.original = SpelledCall::decode(task, *stop.abi, stop.number, stop.registers);
  } catch (const ArgumentError& error) {
    if (error.blame() == ArgumentError::Blame::Program || tree.confining) {
      skipCall(task, -error.code());
    }
    return {};
  }
  if (state.isGone) {
    return {};
  }
  return {.report = stop::CallEntry{&task, &call.original.raw}};
}

CallStopOutcome handleExit(Task& task, std::int64_t kernelResult) {
  TaskState& state = task.state();
  state.newResult = state.resumption.timedOutResult(kernelResult);
  if (!state.call) {
    return {.isExit = true};
  }
  task.tree().gate.leave(task);
  concludeOwnFilter(task, kernelResult);
  if (const auto tentative = std::exchange(state.call->tentative, nullptr)) {
    tentative->finish(task, kernelResult);
  }
  const std::int64_t result = state.newResult.value_or(state.call->answer.value_or(kernelResult));
  if (state.call->expectsChild && result > 0) {
    killEscapedChild(task, static_cast<int>(result));
  }
  if (!state.call->reportsExit) {
    return {.isExit = true};
  }
  const bool interrupted = isRestartCode(result);
  return {.isExit = true,
          .report = stop::CallExit{&task, interrupted ? -EINTR : result, interrupted}};
}

}  // namespace

CallStopOutcome handleCallStop(Task& task, const WaitEvent& event) {
  TaskState& state = task.state();
  if (state.notification) {
    return handleEntry(task, entryOf(*state.notification), event);
  }
  if (event.ptraceEvent == PTRACE_EVENT_STOP) {
    const std::optional<std::int64_t> result = resultOfNotifiedCall(task, event.signal);
    return result ? handleExit(task, *result) : CallStopOutcome{};
  }
  std::optional<CallStop> stop = CallStop::read(task.tid());
  if (stop && stop->kind == CallStop::Kind::Entry && !event.wasHeld) {
    state.lastCall.atEntry(task);
    // From the registers, since the kernel's own report may keep the old first argument.
    if (const auto registers = state.resumption.atEntry(task) ? task.registers() : std::nullopt) {
      stop->number = registers->callNumber();
      stop->registers = registers->arguments(*stop->abi);
    }
  }
  if (!stop || stop->kind == CallStop::Kind::None) {
    return {.isHeld = true};  // it has been killed
  }
  if (stop->kind == CallStop::Kind::Exit) {
    if (!dropAnchors(task, event)) {
      return {.isHeld = true};
    }
    return handleExit(task, stop->result);
  }
  if (stop->kind == CallStop::Kind::Seccomp && state.call && state.call->enteredBeforeFilter) {
    if (!stop->isOurFilter) {
      skipCall(task, -ENOSYS);
    }
    return {};  // judged at the stop before
  }
  return handleEntry(task, *stop, event);
}

void concludeEntry(Task& task) {
  std::optional<KernelCall>& call = task.state().call;
  if (!call || !call->isAtEntry || call->answer) {
    return;
  }
  keepUnderTrace(task);
  // A lone thread has nobody to wait for it, and cannot fork while it is in this call.
  if (task.tree().tasks.size() == 1) {
    return;
  }
  const NameGate::Access access = std::max(
      {NameGate::accessOf(task, call->original.raw.id), call->exclusion, NameGate::Access::Lookup});
  if (access != NameGate::Access::Lookup || call->holdsLookup) {
    task.tree().gate.enter(task, access);
    call->holdsName |= NameGate::changesNames(call->original.raw.id);
    call->passedGate = true;
  }
}

void concludeExit(Task& task) {
  TaskState& state = task.state();
  if (!state.call) {
    state.call.emplace();
  }
  restoreCall(task, std::exchange(state.newResult, std::nullopt));
  state.lastCall.afterExit(task);
  if (state.call->displacedFirstArgument) {
    state.lastCall.keepFirstArgument(task, state.call->original.words[0]);
  }
  endCall(task);
  state.resumption.afterExit(task);
}

}  // namespace chaperone
