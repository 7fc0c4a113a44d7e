#include "arch/linux/task/notified_calls.h"

#include <sys/ptrace.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/kernel_version.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// Both kinds are frequent, seldom rewritten, and never wait for a signal. So if one is interrupted,
// it has only withdrawn its notification.
constexpr std::array kProbes{Sys::stat,   Sys::lstat,     Sys::newfstatat, Sys::statx,
                             Sys::access, Sys::faccessat, Sys::faccessat2};
constexpr std::array kMemoryCalls{Sys::brk,     Sys::munmap,          Sys::mremap,
                                  Sys::madvise, Sys::set_robust_list, Sys::exit_group};

// The listener and its signalfd stay open, and a short supply is better spent on lookups.
constexpr rlim_t kFewestDescriptors = 64;

bool isProbe(Sys call) { return std::ranges::find(kProbes, call) != kProbes.end(); }

bool mayNotify(const Task& task, const AbiTable& abi, int number) {
  const AbiCall* row = task.tree().listener.isOpen() ? findAbiCall(abi, number, 0) : nullptr;
  return row != nullptr && isNotifiable(abi, row->id);
}

// The call has run with our interrupt pending, which a FUSE server, say, may take to heart.
bool mayBeDisturbed(Sys call, std::int64_t result) {
  if (isProbe(call)) {
    return result < 0 && result != -ENOENT && result != -ENOTDIR && result != -EACCES;
  }
  return isRestartCode(result);
}

// The thread stops on its way back to the program, before it can take a signal.
bool replyAndInterrupt(Task& task, const Notification& notification,
                       std::optional<std::int64_t> result) {
  ::ptrace(PTRACE_INTERRUPT, task.tid(), nullptr, nullptr);
  return task.tree().listener.reply(notification, result);
}

// A job-control stop may stand in for ours, and is taken up again afterwards.
void noteInterrupt(Task& task, int signal) { task.state().awaitsInterrupt |= signal != SIGTRAP; }

}  // namespace

// Before 6.18, a signal can make the kernel drop our reply. Where the kernel forgets a call before
// the signal's stop, we could not undo its EINTR.
bool canUseNotifications() {
  rlimit descriptors{};
  return !instructionSet().forgetsCalls && isKernelAtLeast({6, 18}) &&
         ::getrlimit(RLIMIT_NOFILE, &descriptors) == 0 &&
         descriptors.rlim_cur >= kFewestDescriptors;
}

bool isNotifiable(const AbiTable& abi, Sys call) {
  return &abi == &abiTables().front() &&
         (isProbe(call) || std::ranges::find(kMemoryCalls, call) != kMemoryCalls.end());
}

bool markForTrace(const Task& task, int number, Registers& registers) {
  const AbiTable* abi = task.state().call ? task.state().call->original.abi : nullptr;
  if (abi == nullptr || !mayNotify(task, *abi, number)) {
    return false;
  }
  ArgRegisters values = registers.arguments(*abi);
  values[kMarkedArgument] = kTraceMark;
  registers.setArguments(*abi, values);
  return true;
}

void keepUnderTrace(Task& task) {
  KernelCall& call = task.currentCall();
  if (!task.tree().listener.isOpen() || task.state().notification || call.original.abi == nullptr ||
      (!call.changedRegisters && !isNotifiable(*call.original.abi, call.original.raw.id))) {
    return;
  }
  std::optional<Registers> registers = task.registers();
  if (registers && markForTrace(task, registers->callNumber(), *registers)) {
    task.setRegisters(*registers);
    call.changedRegisters = true;
  }
}

CallStop entryOf(const Notification& notification) {
  CallStop stop{.kind = CallStop::Kind::Seccomp,
                .abi = findAbi(notification.data.arch),
                .number = notification.data.nr};
  std::ranges::copy(notification.data.args, stop.registers.begin());
  return stop;
}

void traceNotifiedCall(Task& task) {
  TaskState& state = task.state();
  const std::optional<Notification> notification = std::exchange(state.notification, std::nullopt);
  if (!notification) {
    return;
  }
  if (!replyAndInterrupt(task, *notification, kRestartAlways)) {
    state.isGone = true;
    return;
  }
  const std::optional<WaitEvent> event = task.tree().waiter.nextFor(task.tid());
  if (event && event->ptraceEvent == PTRACE_EVENT_STOP) {
    ++state.stops;
    noteInterrupt(task, event->signal);
    Injector(task).reenter();
  } else {
    loseThread(task, event);
  }
  if (const std::optional<std::int64_t> answer = task.currentCall().answer) {
    skipCall(task, *answer);
  }
}

// A filter that one of the threads has added may not be this one's, so the kernel has the last
// word.
bool hasOutrankedOwnFilter(Task& task) {
  const std::optional<Notification>& notification = task.state().notification;
  if (!notification || ownFiltersAllow(task, notification->data)) {
    return false;
  }
  traceNotifiedCall(task);
  const std::optional<CallStop> stop =
      task.state().isGone ? std::nullopt : CallStop::read(task.tid());
  return stop && !stop->isOurFilter;
}

void releaseNotifiedCall(Task& task, bool needsStop) {
  TaskState& state = task.state();
  const Notification notification = std::exchange(state.notification, std::nullopt).value();
  const std::optional<std::int64_t> answer = state.call ? state.call->answer : std::nullopt;
  if (state.call && (answer || (!needsStop && !state.call->needsExit()))) {
    state.call.reset();
  }
  if (state.call) {
    state.call->isAtEntry = false;
    state.call->endsInInterrupt = true;
  }
  if (state.call || needsStop) {
    replyAndInterrupt(task, notification, answer);
  } else {
    task.tree().listener.reply(notification, answer);
  }
}

std::optional<std::int64_t> resultOfNotifiedCall(Task& task, int signal) {
  KernelCall& call = task.currentCall();
  call.endsInInterrupt = false;
  noteInterrupt(task, signal);
  const std::optional<Registers> registers = task.registers();
  if (registers && !mayBeDisturbed(call.original.raw.id, registers->result())) {
    return registers->result();
  }
  Injector(task).reenter();
  return std::nullopt;
}

void restartWithdrawnCall(Task& task) {
  std::optional<Registers> registers =
      task.tree().listener.isOpen() ? task.registers() : std::nullopt;
  if (!registers || registers->result() != kRestartIfAsked) {
    return;
  }
  const std::optional<CallStop> stop = CallStop::read(task.tid());
  if (stop && stop->abi != nullptr && mayNotify(task, *stop->abi, registers->callNumber())) {
    registers->setResult(kRestartAlways);
    task.setRegisters(*registers);
  }
}

}  // namespace chaperone
