#include "arch/linux/task/notified_calls.h"

#include <sys/resource.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/kernel_version.h"
#include "arch/linux/seccomp/notifiable.h"
#include "arch/linux/task/call_rewrite.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// The listener and its signalfd stay open, and a short supply is better spent on lookups.
constexpr rlim_t kFewestDescriptors = 64;

bool mayNotify(const Task& task, const AbiTable& abi, int number) {
  const AbiCall* row = task.kernel().hasListener() ? findAbiCall(abi, number, 0) : nullptr;
  return row != nullptr && isNotifiable(abi, row->id);
}

// The call has run with our interrupt pending, which a FUSE server, say, may take to heart.
bool mayBeDisturbed(Sys call, std::int64_t result) {
  if (callInfo(call).has(Effect::NamesProbe)) {
    return result < 0 && result != -ENOENT && result != -ENOTDIR && result != -EACCES;
  }
  return isRestartCode(result);
}

// The thread stops on its way back to the program, before it can take a signal.
bool replyAndInterrupt(Task& task, const Notification& notification,
                       std::optional<std::int64_t> result) {
  task.kernel().interrupt(task.tid());
  return task.kernel().reply(notification, result);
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

bool markForTrace(const Task& task, int number, Registers& registers) {
  const AbiTable* abi = task.call() != nullptr ? task.call()->original.abi : nullptr;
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
  if (!task.kernel().hasListener() || task.notification() != nullptr ||
      call.original.abi == nullptr ||
      (!call.hasChangedRegisters() && !isNotifiable(*call.original.abi, call.original.raw.id))) {
    return;
  }
  std::optional<Registers> registers = task.registers();
  if (registers && markForTrace(task, registers->callNumber(), *registers)) {
    task.setRegisters(*registers);
    call.atExit.set<at_exit::RestoreRegisters>();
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
  if (task.notification() == nullptr) {
    return;
  }
  const Notification notification = *task.notification();
  task.in<phase::AtEntry>()->notification.reset();
  if (!replyAndInterrupt(task, notification, kRestartAlways)) {
    task.moveTo<phase::Lost>();
    return;
  }
  const std::optional<WaitEvent> event = task.tree().waiter.nextFor(task.tid());
  if (event && event->kind == WaitEvent::Kind::Interrupt) {
    ++task.state().stops;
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
  const Notification* notification = task.notification();
  if (notification == nullptr || ownFiltersAllow(task, notification->data)) {
    return false;
  }
  traceNotifiedCall(task);
  const std::optional<CallStop> stop = task.callStop();
  return stop && !stop->isOurFilter;
}

void replyToNotifiedCall(Task& task, bool needsStop) {
  const Notification notification = *task.notification();
  KernelCall& call = task.currentCall();
  const std::optional<std::int64_t> answer = call.answer;
  if (!answer && (needsStop || call.needsExit())) {
    call.route = KernelCall::Route::Notified;
    task.moveTo<phase::InCall>();
  } else {
    task.become(phase::Running{});
  }
  if (needsStop || task.is<phase::InCall>()) {
    replyAndInterrupt(task, notification, answer);
  } else {
    task.kernel().reply(notification, answer);
  }
}

std::optional<std::int64_t> resultOfNotifiedCall(Task& task, int signal) {
  KernelCall& call = task.currentCall();
  call.route = KernelCall::Route::Filter;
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
      task.kernel().hasListener() ? task.registers() : std::nullopt;
  if (!registers || registers->result() != kRestartIfAsked) {
    return;
  }
  const std::optional<CallStop> stop = task.callStop();
  if (stop && stop->abi != nullptr && mayNotify(task, *stop->abi, registers->callNumber())) {
    registers->setResult(kRestartAlways);
    task.setRegisters(*registers);
  }
}

}  // namespace chaperone
