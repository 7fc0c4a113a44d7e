#include "ghost-emu/kernel/host_signals.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "ghost-emu/cpu/cpu.h"
#include "ghost-emu/memory/fault_scope.h"

// The calls are made directly, since our C library keeps signals 32 and 33 for itself and the
// guest's needs them too.

namespace chaperone::ghost {
namespace {

constexpr SignalSet kFaults = signalBit(SIGSEGV) | signalBit(SIGBUS);
constexpr SignalSet kUnstoppable = signalBit(SIGKILL) | signalBit(SIGSTOP);
constexpr SignalSet kCoreDumping = kFaults | signalBit(SIGQUIT) | signalBit(SIGILL) |
                                   signalBit(SIGTRAP) | signalBit(SIGABRT) | signalBit(SIGFPE) |
                                   signalBit(SIGXCPU) | signalBit(SIGXFSZ) | signalBit(SIGSYS);
constexpr int kReminderMark = 0x67686f73;
constexpr long kReminderNanoseconds = 1'000'000;

struct KernelAction {
  std::uintptr_t handler;
  unsigned long flags;
  std::uintptr_t restorer;
  SignalSet mask;
};

KernelAction actionOf(int signal) {
  KernelAction action{};
  ::syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof(SignalSet));
  return action;
}

void install(int signal, const KernelAction& action) {
  ::syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

SignalSet replaceMask(SignalSet mask) {
  SignalSet old = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask);
  return old;
}

SignalInbox*& currentInbox() {
  thread_local SignalInbox* inbox = nullptr;
  return inbox;
}

// A core would be the emulator's, with the keys in it. Unlike a limit, this holds whatever
// core_pattern says, and no other process can undo it.
void forbidCore() { ::prctl(PR_SET_DUMPABLE, 0); }

void dieWithoutCore(int signal) {
  if (::getpid() != 1) {  // the first process of a PID namespace has no default actions
    dieOf(signal);
  }
}

void handleSignal(int signal, siginfo_t* info, void* context) {
  if ((signalBit(signal) & kFaults) != 0 && info->si_code > 0) {
    FaultScope::land(*info);
    forbidCore();
    install(signal, {});  // our own fault, which now happens again
    return;
  }
  const bool isReminder =
      signal == SIGBUS && info->si_code == SI_TIMER && info->si_value.sival_int == kReminderMark;
  if (SignalInbox* inbox = currentInbox(); inbox != nullptr && !isReminder) {
    const int error = errno;
    inbox->receive(*info, static_cast<ucontext_t*>(context)->uc_sigmask);
    errno = error;
  }
}

}  // namespace

SignalSet blockable(SignalSet mask) { return mask & ~kFaults; }

SignalSet prepareHostSignals() {
  SignalSet ignored = 0;
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    ignored |= actionOf(signal).handler == kIgnoreHandler ? signalBit(signal) : 0;
  }
  // With nothing blocked in the handler, a jump out of it need not restore the mask.
  struct sigaction action{};
  action.sa_sigaction = handleSignal;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  ::sigaction(SIGSEGV, &action, nullptr);
  ::sigaction(SIGBUS, &action, nullptr);
  for (int signal = 1; signal <= kSignalCount; ++signal) {
    if ((kCoreDumping & ~ignored & signalBit(signal)) != 0) {
      setHostAction(signal, kDefaultHandler, 0);
    }
  }
  return ignored;
}

void setHostAction(int signal, std::uint64_t guestHandler, int childFlags) {
  if ((signalBit(signal) & kFaults) != 0) {
    return;
  }
  KernelAction action = actionOf(SIGBUS);  // has the C library's restorer
  if (guestHandler == kDefaultHandler && (kCoreDumping & signalBit(signal)) != 0) {
    action.handler = reinterpret_cast<std::uintptr_t>(dieWithoutCore);
    action.flags |= SA_RESTART;
  } else if (guestHandler <= kIgnoreHandler) {
    action.handler = guestHandler;
  }
  action.flags = (action.flags & ~SA_NODEFER) | childFlags;
  action.mask = blockable(~SignalSet{0});
  install(signal, action);
}

SignalSet blockHostSignals() { return replaceMask(blockable(~SignalSet{0})); }

SignalSet blockHostSignalsAndFaults() { return replaceMask(~SignalSet{0}); }

void dieOf(int signal) {
  forbidCore();
  install(signal, {});
  replaceMask(~signalBit(signal));
  ::syscall(SYS_tgkill, ::getpid(), ::gettid(), signal);
  ::_exit(128 + signal);
}

void SignalInbox::open(SignalSet mask) {
  currentInbox() = this;
  setMask(mask);
}

void SignalInbox::close() {
  blockHostSignals();
  currentInbox() = nullptr;
}

void SignalInbox::setMask(SignalSet mask) {
  blockHostSignals();
  mask_ = mask & ~kUnstoppable;
  replaceMask(blockable(mask_ | caught_));
}

void SignalInbox::receive(const siginfo_t& info, sigset_t& resumedMask) {
  details_[info.si_signo - 1] = info;
  caught_ |= signalBit(info.si_signo);
  SignalSet mask = 0;
  std::memcpy(&mask, &resumedMask, sizeof mask);
  mask |= blockable(signalBit(info.si_signo));
  std::memcpy(&resumedMask, &mask, sizeof mask);
  cpu_->interrupt();
  if (isWaiting_ && reminder_ < 0) {
    startReminder();
  }
}

std::optional<siginfo_t> SignalInbox::take(SignalSet among) {
  const SignalSet ready = caught_ & among;
  if (ready == 0) {
    return std::nullopt;
  }
  const int index = __builtin_ctzll(ready);
  const siginfo_t info = details_[index];
  caught_ &= ~signalBit(index + 1);
  return info;
}

// A signal that came just before the call did not interrupt it, and from here we cannot tell. So
// a timer interrupts the thread until the call has returned.
void SignalInbox::startReminder() {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGBUS;
  event.sigev_value.sival_int = kReminderMark;
  event._sigev_un._tid = ::gettid();
  int timer = -1;
  if (::syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0) {
    const itimerspec period{{0, kReminderNanoseconds}, {0, kReminderNanoseconds}};
    reminder_ = timer;
    ::syscall(SYS_timer_settime, timer, 0, &period, nullptr);
  }
}

bool SignalInbox::beginWait(SignalSet mask) {
  isWaiting_ = true;
  if ((caught_ & ~mask) == 0) {
    return true;
  }
  endWait();
  return false;
}

void SignalInbox::endWait() {
  isWaiting_ = false;
  if (reminder_ >= 0) {
    ::syscall(SYS_timer_delete, reminder_.exchange(-1));
  }
}

}  // namespace chaperone::ghost
