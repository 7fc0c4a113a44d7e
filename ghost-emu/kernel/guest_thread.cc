#include "ghost-emu/kernel/guest_thread.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "ghost-emu/kernel/guest_process.h"
#include "ghost-emu/kernel/owned_futexes.h"

namespace chaperone::ghost {
namespace {

enum SoftwareTrap : std::uint8_t {
  Breakpoint = 0x01,
  DivisionByZero = 0x02,
  FlushWindows = 0x03,
  CleanWindows = 0x04,
  Call32 = 0x10,
  GetCodes = 0x20,
  SetCodes = 0x21,
  Call64 = 0x6d,
  GetContext = 0x6e,
  SetContext = 0x6f,
};

int floatingPointCode(std::uint64_t exceptions) {
  if ((exceptions & Fpu::kInvalid) != 0) {
    return FPE_FLTINV;
  }
  if ((exceptions & (Fpu::kOverflow | Fpu::kUnderflow)) != 0) {
    return (exceptions & Fpu::kOverflow) != 0 ? FPE_FLTOVF : FPE_FLTUND;
  }
  return (exceptions & Fpu::kDivisionByZero) != 0 ? FPE_FLTDIV : FPE_FLTRES;
}

}  // namespace

GuestThread::GuestThread(GuestProcess& owner, std::size_t number)
    : process(&owner),
      index(number),
      cpu(owner.memory, owner.options.windows, number),
      inbox(cpu) {}

void GuestThread::run() try {
  cpu.fpu.setFsr(cpu.fpu.fsr());
  while (!exitCode) {
    cpu.windows.setObserver(process->supervision.observer());
    deliverSignals();
    handle(cpu.run());
  }
} catch (const std::exception& error) {
  process->supervision.fail(error.what());
} catch (...) {
  process->supervision.fail("an exception of unknown type");
}

void GuestThread::handle(const Trap& trap) {
  using enum Trap::Kind;
  // clang-format off
  switch (trap.kind) {
    case Interrupt: break;
    case Software: handleSoftwareTrap(trap.detail); break;
    case IllegalInstruction: force(SIGILL, ILL_ILLOPC, cpu.pc); break;
    case PrivilegedInstruction: force(SIGILL, ILL_PRVOPC, cpu.pc); break;
    case Unaligned: force(SIGBUS, BUS_ADRALN, trap.detail); break;
    case BusError: force(SIGBUS, BUS_ADRERR, trap.detail); break;
    case DivisionByZero: force(SIGFPE, FPE_INTDIV, cpu.pc); break;
    case FloatingPoint: force(SIGFPE, floatingPointCode(trap.detail), cpu.pc); break;
    case TagOverflow: force(SIGSTKFLT, 1, cpu.pc); break;
    case PageFault:
      force(SIGSEGV, cpu.memory->regionAt(trap.detail) ? SEGV_ACCERR : SEGV_MAPERR, trap.detail);
  }
  // clang-format on
}

void GuestThread::handleSoftwareTrap(std::uint64_t number) {
  const bool is64 = cpu.memory->is64();
  bool succeeded = true;
  if (number == (is64 ? Call64 : Call32)) {
    performCall(*this);
  } else if (is64 && (number == GetContext || number == SetContext)) {
    succeeded = number == GetContext ? getContext(*this) : setContext(*this);
  } else if (number == FlushWindows || number == CleanWindows) {
    succeeded = number == CleanWindows || cpu.windows.flushAll(cpu.pc);
    cpu.advance();
  } else if (number == GetCodes) {
    cpu.reg(kG1) = cpu.codes.ccr() & 0xfU;
    cpu.advance();
  } else if (number == SetCodes) {
    cpu.codes.setCcr((cpu.codes.ccr() & 0xf0U) | (cpu.reg(kG1) & 0xfU));
    cpu.advance();
  } else if (number == Breakpoint) {
    force(SIGTRAP, TRAP_BRKPT, cpu.pc);
  } else if (number == SoftwareTrap::DivisionByZero) {
    force(SIGFPE, FPE_INTDIV, cpu.pc);
  } else {
    force(SIGILL, ILL_ILLTRP, cpu.pc);
  }
  if (!succeeded) {
    force(SIGSEGV, SI_KERNEL, 0);
  }
}

void GuestThread::force(int signal, int code, std::uint64_t address) {
  const SignalAction action = process->action(signal);
  if (action.handler <= kIgnoreHandler || (inbox.mask() & signalBit(signal)) != 0) {
    die(signal);
  }
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = code;
  info.si_addr = reinterpret_cast<void*>(address);
  startHandler(info, action, inbox.mask());
}

void GuestThread::die(int signal) const {
  releaseRobustFutexes(*this);
  process->die(signal);
}

void GuestThread::startHandler(const siginfo_t& info, const SignalAction& action,
                               SignalSet blocked) {
  if (!pushSignalFrame(*this, info, action)) {
    if (info.si_signo == SIGSEGV) {
      die(SIGSEGV);
    }
    force(SIGSEGV, SI_KERNEL, 0);
    return;
  }
  if ((action.flags & SignalAction::kResetHandler) != 0) {
    process->setAction(info.si_signo,
                       {kDefaultHandler, action.flags, action.restorer, action.mask});
  }
  const bool defers = (action.flags & SignalAction::kNoDefer) == 0;
  inbox.setMask(blocked | action.mask | (defers ? signalBit(info.si_signo) : 0));
}

void GuestThread::deliverSignals() {
  SignalSet blocked = std::exchange(waitMask, std::nullopt).value_or(inbox.mask());
  for (; const std::optional<siginfo_t> info = inbox.take(~blocked); blocked = inbox.mask()) {
    const int signal = info->si_signo;
    const SignalAction action = process->action(signal);
    if (action.handler > kIgnoreHandler) {
      startHandler(*info, action, blocked);
      continue;
    }
    // We always catch these two. For any other, the handler has only just been removed.
    if (action.handler == kDefaultHandler && (signal == SIGSEGV || signal == SIGBUS)) {
      die(signal);
    }
    if (action.handler == kDefaultHandler) {
      ::syscall(SYS_tgkill, ::getpid(), ::gettid(), signal);
    }
    inbox.setMask(inbox.mask());
  }
}

bool GuestThread::restartsCalls() const {
  const SignalSet due = inbox.caught() & ~inbox.mask();
  if (due == 0) {
    return inbox.caught() != 0;  // else a supervisor has made up the EINTR
  }
  const SignalAction action = process->action(__builtin_ctzll(due) + 1);
  return action.handler <= kIgnoreHandler || (action.flags & SignalAction::kRestart) != 0;
}

}  // namespace chaperone::ghost
