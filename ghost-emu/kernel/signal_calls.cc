#include <cstring>

#include "ghost-emu/kernel/guest_call.h"

namespace chaperone::ghost {
namespace {

constexpr std::uint64_t kMinAlternateStack = 4096;

void requireSetSize(std::uint64_t size) {
  if (size != sizeof(SignalSet)) {
    throw CallError{EINVAL};
  }
}

void deliverSignals(const GuestCall& call, SignalSet set, std::uint64_t into) {
  Packed out = call.packed();
  putSignalSet(out, set, call.wordSize());
  call.write(into, out.bytes());
}

Result changeAction(GuestCall& call) {
  const int signal = hostSignal(call.nextInt());
  const std::uint64_t given = call.nextWord();
  const std::uint64_t into = call.nextWord();
  const std::uint64_t restorer = call.nextWord();
  requireSetSize(call.nextWord());
  if (signal < 1 || signal > kSignalCount ||
      (given != 0 && (signal == SIGKILL || signal == SIGSTOP))) {
    return -EINVAL;
  }
  const SignalAction old = call.process->action(signal);
  if (given != 0) {
    Packed in = call.read(given, (3 * call.wordSize()) + sizeof(SignalSet));
    SignalAction action{in.takeWord(), in.takeWord(), restorer};
    action.mask = takeSignalSet(in.at(3 * call.wordSize()), call.wordSize());
    call.process->setAction(signal, action);
  }
  if (into != 0) {
    Packed out = call.packed();
    putSignalSet(out.putWord(old.handler).putWord(old.flags).putWord(0), old.mask, call.wordSize());
    call.write(into, out.bytes());
  }
  return 0;
}

Result changeMask(GuestCall& call) {
  SignalInbox& inbox = call.thread->inbox;
  const int how = call.nextInt();
  const std::uint64_t given = call.nextWord();
  const std::uint64_t into = call.nextWord();
  requireSetSize(call.nextWord());
  const SignalSet old = inbox.mask();
  if (given != 0) {
    const SignalSet set = call.importSignals(given);
    // clang-format off
    switch (how) {
      case 1: inbox.setMask(old | set); break;
      case 2: inbox.setMask(old & ~set); break;
      case 4: inbox.setMask(set); break;
      default: return -EINVAL;
    }
    // clang-format on
  }
  if (into != 0) {
    deliverSignals(call, old, into);
  }
  return 0;
}

Result listPending(GuestCall& call) {
  const SignalInbox& inbox = call.thread->inbox;
  if (call.arguments[1] > sizeof(SignalSet)) {
    return -EINVAL;
  }
  SignalSet pending = 0;
  call.host(SYS_rt_sigpending, &pending, sizeof pending);
  deliverSignals(call, (pending | inbox.caught()) & inbox.mask(), call.nextWord());
  return 0;
}

Result suspend(GuestCall& call) {
  return call.host(SYS_rt_sigsuspend, call.sleepWithMask(call.arguments[0], call.arguments[1]),
                   sizeof(SignalSet));
}

Result waitForSignal(GuestCall& call) {
  SignalInbox& inbox = call.thread->inbox;
  const SignalSet wanted = call.importSignals(call.nextWord());
  const std::uint64_t into = call.nextWord();
  timespec storage{};
  const timespec* timeout = call.importTime(call.nextWord(), storage);
  requireSetSize(call.nextWord());
  std::optional<siginfo_t> info = inbox.take(wanted);
  if (info) {
    inbox.setMask(inbox.mask());
  } else if (const Result result =
                 call.host(SYS_rt_sigtimedwait, &wanted, &info.emplace(), timeout, sizeof wanted);
             result < 0) {
    return result;
  }
  if (into != 0) {
    call.write(into, packSignalInfo(*info, call.wordSize()).bytes());
  }
  return guestSignal(info->si_signo);
}

siginfo_t importSignalInfo(const GuestCall& call, std::uint64_t address) {
  Packed in = call.read(address, sizeof(siginfo_t));
  siginfo_t info{};
  info.si_signo = hostSignal(static_cast<int>(in.take(4)));
  info.si_code = static_cast<int>(in.at(8).take(4));
  info.si_pid = static_cast<int>(in.at(call.is64() ? 16 : 12).take(4));
  info.si_uid = static_cast<uid_t>(in.take(4));
  info.si_ptr = reinterpret_cast<void*>(in.takeWord());
  // A process may forge the kernel's codes to itself, but we would take that for our own fault.
  if (info.si_code > 0) {
    throw CallError{EPERM};
  }
  return info;
}

template <bool toThread>
Result queueSignal(GuestCall& call) {
  const int process = call.nextInt();
  const int thread = toThread ? call.nextInt() : 0;
  const int signal = hostSignal(call.nextInt());
  const siginfo_t info = importSignalInfo(call, call.nextWord());
  return toThread ? call.host(SYS_rt_tgsigqueueinfo, process, thread, signal, &info)
                  : call.host(SYS_rt_sigqueueinfo, process, signal, &info);
}

Result signalByDescriptor(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const int signal = hostSignal(call.nextInt());
  const std::uint64_t given = call.nextWord();
  const siginfo_t info = given != 0 ? importSignalInfo(call, given) : siginfo_t{};
  return call.host(SYS_pidfd_send_signal, fd, signal, given != 0 ? &info : nullptr, call.nextInt());
}

template <bool hasFlags>
Result makeSignalFile(GuestCall& call) {
  const int fd = call.nextDescriptor();
  const std::uint64_t given = call.nextWord();
  requireSetSize(call.nextWord());
  const SignalSet set = blockable(call.importSignals(given));
  call.process->hasRecordFiles = true;
  return call.host(SYS_signalfd4, fd, &set, sizeof set,
                   hasFlags ? checkedOpenFlags(call.nextWord()) : 0);
}

Result changeAlternateStack(GuestCall& call) {
  const AlternateStack old = call.thread->alternateStack;
  const bool isInUse = old.holds(call.thread->stackAddress());
  if (const std::uint64_t given = call.nextWord(); given != 0) {
    Packed in = call.read(given, 3 * call.wordSize());
    const std::uint64_t start = in.takeWord();
    const std::uint64_t flags = in.take(4);
    const std::uint64_t size = in.takeWord();
    if (isInUse) {
      return -EPERM;
    }
    if (flags > SS_DISABLE) {
      return -EINVAL;
    }
    if (flags != SS_DISABLE && size < kMinAlternateStack) {
      return -ENOMEM;
    }
    call.thread->alternateStack =
        flags == SS_DISABLE ? AlternateStack{} : AlternateStack{start, size};
  }
  if (const std::uint64_t into = call.nextWord(); into != 0) {
    const int flags = (old.size == 0 ? SS_DISABLE : 0) | (isInUse ? SS_ONSTACK : 0);
    call.write(into, call.packed().putWord(old.start).put(4, flags).putWord(old.size).bytes());
  }
  return 0;
}

template <bool hasInfo>
Result returnFromHandler(GuestCall& call) {
  if (!popSignalFrame(*call.thread, hasInfo)) {
    call.thread->force(SIGSEGV, SI_KERNEL, 0);
  }
  return kRegistersSet;
}

Result createTimer(GuestCall& call) {
  const int clock = call.nextInt();
  const std::uint64_t given = call.nextWord();
  sigevent event{};
  if (given != 0) {
    Packed in = call.read(given, call.wordSize() + 12);
    event.sigev_value.sival_ptr = reinterpret_cast<void*>(in.takeWord());
    event.sigev_signo = hostSignal(static_cast<int>(in.take(4)));
    event.sigev_notify = static_cast<int>(in.take(4));
    event._sigev_un._tid = static_cast<int>(in.take(4));
  }
  int timer = 0;
  const Result result = call.host(SYS_timer_create, clock, given != 0 ? &event : nullptr, &timer);
  if (result == 0) {
    call.deliver("w", &timer, call.nextWord());
  }
  return result;
}

constexpr CallRow kSignalCalls[] = {
    {102, changeAction},
    {103, changeMask},
    {104, listPending},
    {107, suspend, Sleep::Fails},
    {105, waitForSignal, Sleep::Fails},
    {106, queueSignal<false>},
    {326, queueSignal<true>},
    {424, signalByDescriptor},
    {311, makeSignalFile<false>},
    {317, makeSignalFile<true>},
    {28, changeAlternateStack},
    {101, returnFromHandler<true>},
    {216, returnFromHandler<false>, Sleep::Never, Abis::Only32},
    {266, createTimer},
};

}  // namespace

std::span<const CallRow> signalCalls() { return kSignalCalls; }

}  // namespace chaperone::ghost
