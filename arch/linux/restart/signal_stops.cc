#include "arch/linux/restart/signal_stops.h"

#include <csignal>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/restart/last_call.h"
#include "arch/linux/restart/resumption.h"
#include "arch/linux/task/notified_calls.h"

namespace chaperone {
namespace {

// The kernel drops such a signal when it is sent, but not for a tracee.
bool isIgnored(const Task& task, int signal) {
  const std::string status = task.procFile("status");
  const auto isIn = [&](std::string_view set) {
    return ((numberAt(fieldOf(status, set), 0, 16).value_or(0) >> (signal - 1)) & 1) != 0;
  };
  const bool isIgnoredByDefault = signal == SIGCHLD || signal == SIGCONT || signal == SIGURG ||
                                  signal == SIGWINCH || task.pid() == 1;
  return isIn("SigIgn") || (isIgnoredByDefault && !isIn("SigCgt"));
}

}  // namespace

std::optional<Signal> readSignal(const Task& task) {
  const std::optional<siginfo_t> info = task.kernel().signalInfo(task.tid());
  if (!info) {
    return std::nullopt;
  }
  const bool hasSender = info->si_code == SI_USER || info->si_code == SI_QUEUE ||
                         info->si_code == SI_TKILL || info->si_signo == SIGCHLD;
  const int number = info->si_signo;
  const bool isFault =
      info->si_code > 0 && info->si_code != SI_KERNEL &&
      (number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE);
  return Signal{.number = number,
                .code = info->si_code,
                .sender = hasSender ? info->si_pid : 0,
                .address = isFault ? std::optional(reinterpret_cast<std::uint64_t>(info->si_addr))
                                   : std::nullopt};
}

void concludeSignal(Task& task) {
  restartWithdrawnCall(task);
  if (!task.state().restart.needsSteps() && !resumption::mayBeCutShort(task)) {
    return;
  }
  const int signal = task.in<phase::AtSignal>()->signal;
  if (signal == 0 || isIgnored(task, signal)) {
    resumption::afterNeedlessWakeUp(task);
  } else {
    resumption::afterSignal(task);
    last_call::closeForHandler(task);
  }
}

}  // namespace chaperone
