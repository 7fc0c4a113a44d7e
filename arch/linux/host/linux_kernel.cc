#include "arch/linux/host/linux_kernel.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <thread>

#include "arch/linux/host/proc_files.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr int kCallStopSignal = SIGTRAP | 0x80;  // PTRACE_O_TRACESYSGOOD

long bitsOf(TraceOptions options) {
  return PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
         PTRACE_O_TRACEEXEC | (options.isOwner ? PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL : 0) |
         (options.stopsAtEnd ? PTRACE_O_TRACEEXIT : 0);
}

WaitEvent::Kind kindOfStop(int signal, int ptraceEvent) {
  switch (ptraceEvent) {
    case PTRACE_EVENT_SECCOMP:
      return WaitEvent::Kind::Call;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
      return WaitEvent::Kind::Fork;
    case PTRACE_EVENT_EXEC:
      return WaitEvent::Kind::Exec;
    case PTRACE_EVENT_EXIT:
      return WaitEvent::Kind::Exiting;
    case PTRACE_EVENT_STOP:
      return WaitEvent::Kind::Interrupt;
    default:
      return signal == kCallStopSignal ? WaitEvent::Kind::Call : WaitEvent::Kind::Signal;
  }
}

std::optional<WaitEvent> pollTask(int tid, int options) {
  siginfo_t info{};
  if (::waitid(tid == Kernel::kAnyTask ? P_ALL : P_PID, static_cast<id_t>(std::max(tid, 0)), &info,
               options | WNOHANG | __WALL) != 0 ||
      info.si_pid == 0) {
    return std::nullopt;
  }
  WaitEvent event{.kind = WaitEvent::Kind::Ended, .tid = info.si_pid};
  if (info.si_code == CLD_EXITED) {
    event.how.exitCode = info.si_status;
  } else if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) {
    event.how = {.signal = info.si_status, .dumpedCore = info.si_code == CLD_DUMPED};
  } else {
    event.signal = info.si_status & 0xff;
    event.kind = kindOfStop(event.signal, info.si_status >> 8);
  }
  return event;
}

timespec toTimespec(Clock::duration duration) {
  const auto nanoseconds = std::max(std::chrono::nanoseconds(duration), 0ns).count();
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

timespec timeLeft(Deadline deadline) {
  return deadline ? toTimespec(*deadline - Clock::now()) : timespec{};
}

}  // namespace

sigset_t LinuxKernel::awaitedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&signals, signal);
  }
  return signals;
}

bool LinuxKernel::isToldToQuit() {
  sigset_t pending;
  ::sigpending(&pending);
  const sigset_t awaited = awaitedSignals();
  ::sigandset(&pending, &pending, &awaited);
  sigdelset(&pending, SIGCHLD);
  return ::sigisemptyset(&pending) == 0;
}

int LinuxKernel::seize(int tid, TraceOptions options) {
  return ::ptrace(PTRACE_SEIZE, tid, nullptr, bitsOf(options)) == 0 ? 0 : errno;
}

void LinuxKernel::interrupt(int tid) { ::ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr); }

void LinuxKernel::setOptions(int tid, TraceOptions options) {
  ::ptrace(PTRACE_SETOPTIONS, tid, nullptr, bitsOf(options));
}

void LinuxKernel::resume(int tid, RunUntil next, int signal) {
  constexpr std::array kRequests{PTRACE_CONT, PTRACE_SYSCALL, PTRACE_LISTEN};
  ::ptrace(kRequests.at(static_cast<std::size_t>(next)), tid, nullptr, static_cast<long>(signal));
}

bool LinuxKernel::detach(int tid) { return ::ptrace(PTRACE_DETACH, tid, nullptr, nullptr) == 0; }

std::optional<CallStop> LinuxKernel::callStop(int tid) { return CallStop::read(tid); }

std::optional<Registers> LinuxKernel::registers(int tid) { return Registers::load(tid); }

void LinuxKernel::setRegisters(int tid, const Registers& registers) { registers.store(tid); }

std::optional<int> LinuxKernel::eventMessage(int tid) {
  unsigned long message = 0;
  if (::ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message) != 0) {
    return std::nullopt;
  }
  return static_cast<int>(message);
}

std::optional<siginfo_t> LinuxKernel::signalInfo(int tid) {
  siginfo_t info{};
  return ::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) == 0 ? std::optional(info) : std::nullopt;
}

std::optional<std::uint64_t> LinuxKernel::signalMask(int tid) {
  std::uint64_t mask = 0;
  return ::ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0 ? std::optional(mask)
                                                                   : std::nullopt;
}

void LinuxKernel::setSignalMask(int tid, std::uint64_t mask) {
  ::ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

void LinuxKernel::recallCall(int tid, Registers& registers,
                             std::optional<std::uint64_t> firstArgument) {
  registers.recallCall(tid, firstArgument);
}

bool LinuxKernel::hasBeenKilled(int tid) {
  const std::optional<siginfo_t> info = signalInfo(tid);
  return !info ||
         (info->si_signo == SIGTRAP && info->si_code == (SIGTRAP | (PTRACE_EVENT_EXIT << 8)));
}

void LinuxKernel::killProcess(int pid) { ::kill(pid, SIGKILL); }

bool LinuxKernel::signalThread(int pid, int tid, int signal) {
  return ::tgkill(pid, tid, signal) == 0 || errno != ESRCH;
}

std::optional<WaitEvent> LinuxKernel::takeStop(int tid) { return pollTask(tid, WSTOPPED); }

std::optional<WaitEvent> LinuxKernel::peekEnd(int tid) {
  // A tracer is told of stops whatever it asks for.
  const std::optional<WaitEvent> event = pollTask(tid, WEXITED | WNOWAIT);
  return event && event->kind == WaitEvent::Kind::Ended ? event : std::nullopt;
}

std::optional<WaitEvent> LinuxKernel::peekAny() {
  return pollTask(kAnyTask, WSTOPPED | WEXITED | WNOWAIT);
}

void LinuxKernel::reap(int tid) { pollTask(tid, WEXITED); }

bool LinuxKernel::isOurs(int tid) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(tid), &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

std::optional<siginfo_t> LinuxKernel::awaitSignal(Deadline deadline) {
  const sigset_t signals = awaitedSignals();
  const timespec timeout = timeLeft(deadline);
  siginfo_t info{};
  return ::sigtimedwait(&signals, &info, deadline ? &timeout : nullptr) > 0 ? std::optional(info)
                                                                            : std::nullopt;
}

bool LinuxKernel::awaitChildSignal(Clock::duration patience) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec timeout = toTimespec(patience);
  return ::sigtimedwait(&child, nullptr, &timeout) > 0;
}

Kernel::Pending LinuxKernel::awaitInput(Deadline deadline, std::span<const int> others) {
  if (!signals_) {
    const sigset_t signals = awaitedSignals();
    signals_ = Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
  }
  sources_ = {{listener_.descriptor(), POLLIN, 0}, {signals_.get(), POLLIN, 0}};
  for (const int fd : others) {
    sources_.push_back({fd, POLLIN, 0});
  }
  const timespec timeout = timeLeft(deadline);
  if (!signals_ ||
      (::ppoll(sources_.data(), sources_.size(), deadline ? &timeout : nullptr, nullptr) < 0 &&
       errno != EINTR)) {
    throw Error(fmt::format("cannot wait for the program: {}", std::strerror(errno)));
  }
  return {.notification = listener_.noteEvents(sources_[0].revents),
          .signal = sources_[1].revents != 0,
          .other = std::any_of(sources_.begin() + 2, sources_.end(),
                               [](const pollfd& source) { return source.revents != 0; })};
}

std::string LinuxKernel::procFile(int tid, std::string_view name) {
  return readProcFile(tid, name);
}

bool LinuxKernel::isDying(int tid) { return chaperone::isDying(tid); }

char LinuxKernel::stateOf(int tid) {
  const std::string fields = statFields(tid);
  if (!fields.empty()) {
    return fields.front();
  }
  if (eventMessage(tid)) {
    return 't';
  }
  return hasLostItsMemory(tid) ? 'X' : kHiddenState;
}

void LinuxKernel::sleep(Clock::duration time) { std::this_thread::sleep_for(time); }

}  // namespace chaperone
