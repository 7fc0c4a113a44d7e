#include "arch/linux/waiter.h"

#include <sys/wait.h>

#include <algorithm>
#include <utility>

#include "arch/linux/proc_files.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

// Busy tracees can keep every sweep fruitful, and a request to quit must still be heard.
constexpr unsigned kMaxSweepsWithoutSignal = 64;

constexpr auto kPatienceStep = 20ms;
constexpr int kPatienceSteps = 1500;

std::optional<WaitEvent> poll(idtype_t type, int tid, int options) {
  siginfo_t info{};
  if (::waitid(type, static_cast<id_t>(tid), &info, options | WNOHANG | __WALL) != 0 ||
      info.si_pid == 0) {
    return std::nullopt;
  }
  WaitEvent event{.kind = WaitEvent::Kind::Ended, .tid = info.si_pid};
  if (info.si_code == CLD_EXITED) {
    event.how.exitCode = info.si_status;
  } else if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) {
    event.how = {.signal = info.si_status, .dumpedCore = info.si_code == CLD_DUMPED};
  } else {
    event.kind = WaitEvent::Kind::Stopped;
    event.signal = info.si_status & 0xff;
    event.ptraceEvent = info.si_status >> 8;
  }
  return event;
}

std::optional<WaitEvent> takeStop(int tid) { return poll(P_PID, tid, WSTOPPED); }

timespec toTimespec(Clock::duration duration) {
  const auto nanoseconds = std::max(std::chrono::nanoseconds(duration), 0ns).count();
  return {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

}  // namespace

sigset_t Waiter::awaitedSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&signals, signal);
  }
  return signals;
}

WaitEvent Waiter::next(Deadline deadline) {
  // Deadlines and sweeps take turns, so that a slow timer starves nobody either.
  bool mayTimeOut = !std::exchange(justTimedOut_, false);
  while (ready_.empty()) {
    if (mayTimeOut && deadline && *deadline <= Clock::now()) {
      justTimedOut_ = true;
      return {};
    }
    const bool isBusy = sweepsSinceSignal_ >= kMaxSweepsWithoutSignal;
    if (needsSweep_ && !isBusy) {
      sweep();
    } else if (const auto quit = awaitSignal(needsSweep_ ? Clock::now() : deadline)) {
      return *quit;
    } else {
      mayTimeOut = true;
    }
  }
  const WaitEvent event = ready_.front();
  ready_.pop_front();
  return event;
}

std::optional<WaitEvent> Waiter::awaitSignal(Deadline deadline) {
  sweepsSinceSignal_ = 0;
  const sigset_t signals = awaitedSignals();
  const timespec timeout = deadline ? toTimespec(*deadline - Clock::now()) : timespec{};
  siginfo_t info{};
  const int signal = ::sigtimedwait(&signals, &info, deadline ? &timeout : nullptr);
  if (signal == SIGCHLD) {
    // Signals coalesce, so others may have stopped too; but this one need not wait for the sweep.
    needsSweep_ = true;
    if (const auto event = takeStop(info.si_pid)) {
      push(*event);
    }
  } else if (signal > 0 && (info.si_code == SI_USER || info.si_code == SI_QUEUE)) {
    // Any other code could be the program's doing, through F_SETOWN and F_SETSIG of fcntl(2).
    return WaitEvent{.kind = WaitEvent::Kind::Quit, .tid = info.si_pid, .signal = signal};
  }
  return std::nullopt;
}

void Waiter::sweep() {
  ++sweepsSinceSignal_;
  needsSweep_ = false;
  const auto first = poll(P_ALL, 0, WSTOPPED | WEXITED | WNOWAIT);
  if (!first) {
    return;
  }
  // A zombie hides those behind it until it is reaped, so look again after this batch.
  needsSweep_ = true;
  while (const auto stop = poll(P_ALL, 0, WSTOPPED)) {
    push(*stop);
  }
  if (const auto end =
          first->kind == WaitEvent::Kind::Ended ? first : poll(P_ALL, 0, WEXITED | WNOWAIT);
      end && end->kind == WaitEvent::Kind::Ended) {
    push(*end);
  }
}

void Waiter::reap(int tid) { poll(P_PID, tid, WEXITED); }

bool Waiter::isOurs(int tid) {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(tid), &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

std::optional<WaitEvent> Waiter::nextFor(int tid) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec step = toTimespec(kPatienceStep);
  needsSweep_ = true;
  for (int waited = 0; waited < kPatienceSteps;) {
    const bool isQuiet = ::sigtimedwait(&child, nullptr, &step) < 0;
    if (const auto stop = takeStop(tid)) {
      return stop;
    }
    // A dead leader is not reported while its threads are unreaped, so ask /proc.
    if (isQuiet) {
      ++waited;
      if (isDying(tid)) {
        break;
      }
    }
  }
  return std::nullopt;
}

void Waiter::push(const WaitEvent& event) {
  // An earlier stop under this id is void: the thread was killed, or replaced by an exec.
  std::erase_if(ready_, [&](const WaitEvent& earlier) { return earlier.tid == event.tid; });
  ready_.push_back(event);
}

bool Waiter::hasEventOf(int tid) const {
  return std::ranges::find(ready_, tid, &WaitEvent::tid) != ready_.end();
}

}  // namespace chaperone
