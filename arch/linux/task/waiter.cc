#include "arch/linux/task/waiter.h"

#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/task_table.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

// Busy tracees can keep every sweep fruitful, and a request to quit must still be heard.
constexpr unsigned kMaxEventsWithoutSignal = 256;

// While polling, a glance finds a stop in one call. The first look and every so many are thorough.
constexpr unsigned kRoundsPerLook = 16;

// A sweep, which is waitid(2) for any task, takes some 40 ns for each. In a large tree we instead
// ask after the tasks that are busy, and those that a signal names, and sweep at intervals.
constexpr std::size_t kLargeTree = 32;
constexpr Clock::duration kSweepIntervalPerTask = 4us;
constexpr Clock::duration kLately = 2ms;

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

// The kernel may have woken the thread on our own processor.
void yieldAtTimes(unsigned round) {
  if (round % 4 == 2) {
    ::sched_yield();
  }
}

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
  // Deadlines and stops take turns, so that a slow timer starves nobody either.
  bool mayTimeOut = !std::exchange(justTimedOut_, false);
  const Clock::time_point start = Clock::now();
  // A thread that has had our reply is waiting for our processor.
  const Clock::time_point pollLimit =
      ready_.empty() && !wasNotified_ ? budget_.limit(start) : start;
  Clock::time_point now = start;
  for (unsigned rounds = 0; ready_.empty(); now = Clock::now()) {
    if (mayTimeOut && deadline && *deadline <= now) {
      justTimedOut_ = true;
      return {};
    }
    std::optional<WaitEvent> quit;
    if (eventsSinceSignal_ >= kMaxEventsWithoutSignal) {
      quit = awaitSignal(now);
    } else {
      const bool polls = now < pollLimit;
      if (polls && ++rounds % kRoundsPerLook != 1) {
        yieldAtTimes(rounds);
        glance();
      } else if (polls || needsSweep_) {
        look(now);
      }
      if (!polls && ready_.empty()) {
        quit = awaitSignal(needsSweep_ ? earlier(deadline, nextSweep_) : deadline);
      } else if (listener_->isOpen()) {
        awaitListener(now);
      }
      mayTimeOut = true;
    }
    if (quit) {
      return *quit;
    }
  }
  const WaitEvent event = ready_.front();
  ready_.pop_front();
  wasNotified_ = event.kind == WaitEvent::Kind::Notified;
  // Polling would not have brought a notification sooner.
  budget_.note(wasNotified_ ? Clock::duration::max() : now - start);
  if (!wasNotified_) {
    listener_->endExchange();
  }
  ++eventsSinceSignal_;
  if (isTreeLarge() && event.kind == WaitEvent::Kind::Stopped) {
    std::erase_if(stoppedLately_, [&](const Lately& task) {
      return task.tid == event.tid || now - task.when > kLately;
    });
    stoppedLately_.push_back({event.tid, now});
  }
  return event;
}

// True if a signal is waiting.
bool Waiter::awaitListener(Deadline deadline) {
  if (!signals_) {
    const sigset_t signals = awaitedSignals();
    signals_ = Descriptor(::signalfd(-1, &signals, SFD_CLOEXEC));
  }
  std::array<pollfd, 2> sources{
      {{listener_->descriptor(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  const timespec timeout = deadline ? toTimespec(*deadline - Clock::now()) : timespec{};
  if (!signals_ ||
      (::ppoll(sources.data(), sources.size(), deadline ? &timeout : nullptr, nullptr) < 0 &&
       errno != EINTR)) {
    throw Error(fmt::format("cannot wait for the program: {}", std::strerror(errno)));
  }
  if (listener_->noteEvents(sources[0].revents)) {
    push({.kind = WaitEvent::Kind::Notified});
  }
  return sources[1].revents != 0;
}

std::optional<WaitEvent> Waiter::awaitSignal(Deadline deadline) {
  eventsSinceSignal_ = 0;
  if (listener_->isOpen()) {
    if (!awaitListener(deadline)) {
      return std::nullopt;
    }
    deadline = Clock::time_point{};
  }
  const sigset_t signals = awaitedSignals();
  const timespec timeout = deadline ? toTimespec(*deadline - Clock::now()) : timespec{};
  siginfo_t info{};
  const int signal = ::sigtimedwait(&signals, &info, deadline ? &timeout : nullptr);
  if (signal == SIGCHLD) {
    // Signals coalesce, so others may have stopped too; but this one need not wait for the sweep.
    needsSweep_ = true;
    takeEventOf(info.si_pid);
  } else if (signal > 0 && (info.si_code == SI_USER || info.si_code == SI_QUEUE)) {
    // Any other code could be the program's doing, through F_SETOWN and F_SETSIG of fcntl(2).
    return WaitEvent{.kind = WaitEvent::Kind::Quit, .tid = info.si_pid, .signal = signal};
  }
  return std::nullopt;
}

void Waiter::takeEventOf(int tid) {
  if (const auto stop = takeStop(tid)) {
    push(*stop);
  } else if (const auto end = poll(P_PID, tid, WEXITED | WNOWAIT);
             end && end->kind == WaitEvent::Kind::Ended && tid != overlooked_) {
    push(*end);
  }
}

bool Waiter::isTreeLarge() const {
  return tasks_->size() >= kLargeTree && isOn(FastPath::LazySweeps);
}

void Waiter::glance() {
  needsSweep_ = true;
  const bool asksOne = isTreeLarge() && !stoppedLately_.empty();
  if (const auto stop = asksOne ? takeStop(stoppedLately_.back().tid) : poll(P_ALL, 0, WSTOPPED)) {
    push(*stop);
  }
}

void Waiter::look(Clock::time_point now) {
  if (!isTreeLarge()) {
    nextSweep_ = now;
    sweep();
    return;
  }
  for (const Lately& task : stoppedLately_) {
    takeEventOf(task.tid);
  }
  if (now < nextSweep_) {
    return;
  }
  sweep();
  // Whoever the sweep found was overlooked, and may not be the last.
  const bool wasNeeded = std::ranges::any_of(ready_, [&](const WaitEvent& event) {
    return std::ranges::find(stoppedLately_, event.tid, &Lately::tid) == stoppedLately_.end();
  });
  nextSweep_ = wasNeeded ? now : now + (kSweepIntervalPerTask * static_cast<int>(tasks_->size()));
}

void Waiter::sweep() {
  needsSweep_ = false;
  while (const auto event = poll(P_ALL, 0, WSTOPPED | WEXITED | WNOWAIT)) {
    if (event->kind == WaitEvent::Kind::Ended) {
      // A zombie hides those behind it until it is reaped.
      while (const auto stop = poll(P_ALL, 0, WSTOPPED)) {
        push(*stop);
      }
      if (event->tid == overlooked_) {
        for (const Task* task : tasks_->all()) {
          takeEventOf(task->tid());
        }
      } else {
        needsSweep_ = true;
        push(*event);
      }
      return;
    }
    if (const auto stop = takeStop(event->tid)) {
      push(*stop);
    }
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
  const Clock::time_point start = Clock::now();
  const Clock::time_point limit = budget_.limit(start);
  for (unsigned rounds = 1; Clock::now() < limit; yieldAtTimes(++rounds)) {
    if (const auto stop = takeStop(tid)) {
      budget_.note(Clock::now() - start);
      return stop;
    }
  }
  for (int waited = 0; waited < kPatienceSteps;) {
    const bool isQuiet = ::sigtimedwait(&child, nullptr, &step) < 0;
    if (const auto stop = takeStop(tid)) {
      budget_.note(Clock::now() - start);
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

void Waiter::dropStopOf(int tid) {
  takeStop(tid);
  std::erase_if(ready_, [&](const WaitEvent& event) { return event.tid == tid; });
}

bool Waiter::hasEventOf(int tid) const {
  return std::ranges::find(ready_, tid, &WaitEvent::tid) != ready_.end();
}

}  // namespace chaperone
