#include "arch/linux/task/waiter.h"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "arch/linux/task/task.h"
#include "arch/linux/task/task_table.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

// Busy tracees can keep every sweep fruitful, and a request to quit must still be heard.
constexpr unsigned kMaxEventsWithoutSignal = 256;

constexpr Clock::duration kLongestPoll = 100us;

// Most rounds of polling ask only for a stop, which takes one call. The first and every so many ask
// for all events.
constexpr unsigned kRoundsPerFullPoll = 16;

// A sweep, which is waitid(2) for any task, takes some 40 ns for each. In a large tree we instead
// ask after the tasks that are busy, and those that a signal names, and sweep at intervals.
constexpr std::size_t kLargeTree = 32;
constexpr Clock::duration kSweepIntervalPerTask = 4us;
constexpr Clock::duration kRecently = 2ms;

constexpr auto kPatienceStep = 20ms;
constexpr int kPatienceSteps = 1500;

// The kernel may have woken the thread on our own processor.
void yieldAtTimes(unsigned round) {
  if (round % 4 == 2) {
    ::sched_yield();
  }
}

}  // namespace

// Waking a processor takes about half of a stop's time; but polling pays only while stops come
// quickly and nobody else wants our processor.
Clock::time_point Waiter::endOfPolling(Clock::time_point start) {
  return pollCredit_ > 0 && isOn(FastPath::Polling) && kernel_->hasIdleProcessor()
             ? start + kLongestPoll
             : start;
}

void Waiter::noteWait(Clock::duration time) {
  pollCredit_ = std::clamp(pollCredit_ + (time <= kLongestPoll ? 1 : -1), 0, kMostPollCredit);
}

WaitEvent Waiter::next(Deadline deadline) {
  // Deadlines and stops take turns, so that a slow timer starves nobody either.
  bool mayTimeOut = !std::exchange(justTimedOut_, false);
  const Clock::time_point start = kernel_->now();
  // A thread that has had our reply is waiting for our processor.
  const Clock::time_point pollLimit = ready_.empty() && !wasNotified_ ? endOfPolling(start) : start;
  Clock::time_point now = start;
  for (unsigned rounds = 0; ready_.empty(); now = kernel_->now()) {
    if (mayTimeOut && deadline && *deadline <= now) {
      justTimedOut_ = true;
      if (now - start > kLongestPoll) {
        noteWait(now - start);
      }
      return {};
    }
    std::optional<WaitEvent> outside;  // a request to quit, or input for a supervisor
    if (eventsSinceSignal_ >= kMaxEventsWithoutSignal) {
      outside = awaitSignal(now);
    } else {
      const bool polls = now < pollLimit;
      if (polls && ++rounds % kRoundsPerFullPoll != 1) {
        yieldAtTimes(rounds);
        pollOneStop();
      } else if (polls || needsSweep_) {
        pollAllEvents(now);
      }
      if (!polls && ready_.empty()) {
        outside = awaitSignal(needsSweep_ ? earlier(deadline, nextSweep_) : deadline);
      } else if (kernel_->hasListener()) {
        awaitInput(now);
      }
      mayTimeOut = true;
    }
    if (outside) {
      return *outside;
    }
  }
  const WaitEvent event = ready_.front();
  ready_.pop_front();
  noteTaken(event, start, now);
  return event;
}

void Waiter::noteTaken(const WaitEvent& event, Clock::time_point start, Clock::time_point now) {
  wasNotified_ = event.kind == WaitEvent::Kind::Notified;
  // Polling would not have brought a notification sooner.
  noteWait(wasNotified_ ? Clock::duration::max() : now - start);
  if (!wasNotified_) {
    kernel_->endExchange();
  }
  ++eventsSinceSignal_;
  if (isTreeLarge() && event.isStop()) {
    std::erase_if(recentStops_, [&](const RecentStop& task) {
      return task.tid == event.tid || now - task.when > kRecently;
    });
    recentStops_.push_back({event.tid, now});
  }
}

Kernel::Pending Waiter::awaitInput(Deadline deadline) {
  const Kernel::Pending pending = kernel_->awaitInput(deadline, descriptors_);
  if (pending.notification) {
    push({.kind = WaitEvent::Kind::Notified});
  }
  return pending;
}

std::optional<WaitEvent> Waiter::awaitSignal(Deadline deadline) {
  eventsSinceSignal_ = 0;
  std::optional<WaitEvent> input;
  if (kernel_->hasListener() || !descriptors_.empty()) {
    const Kernel::Pending pending = awaitInput(deadline);
    if (pending.other) {
      input = WaitEvent{.kind = WaitEvent::Kind::Readable};
    }
    if (!pending.signal) {
      return input;
    }
    deadline = Clock::time_point{};
  }
  const siginfo_t info = kernel_->awaitSignal(deadline).value_or(siginfo_t{});
  const int signal = info.si_signo;
  if (signal == SIGCHLD) {
    // Signals coalesce, so others may have stopped too; but this one need not wait for the sweep.
    needsSweep_ = true;
    takeEventOf(info.si_pid);
  } else if (signal > 0 && (info.si_code == SI_USER || info.si_code == SI_QUEUE)) {
    // Any other code could be the program's doing, through F_SETOWN and F_SETSIG of fcntl(2).
    return WaitEvent{.kind = WaitEvent::Kind::Quit, .tid = info.si_pid, .signal = signal};
  }
  return input;
}

void Waiter::takeEventOf(int tid) {
  if (const auto stop = kernel_->takeStop(tid)) {
    push(*stop);
  } else if (const auto end = kernel_->peekEnd(tid); end && tid != overlooked_) {
    push(*end);
  }
}

bool Waiter::isTreeLarge() const {
  return tasks_->size() >= kLargeTree && isOn(FastPath::LazySweeps);
}

void Waiter::pollOneStop() {
  needsSweep_ = true;
  const bool asksOne = isTreeLarge() && !recentStops_.empty();
  if (const auto stop = asksOne ? kernel_->takeStop(recentStops_.back().tid)
                                : kernel_->takeStop(Kernel::kAnyTask)) {
    push(*stop);
  }
}

void Waiter::pollAllEvents(Clock::time_point now) {
  if (!isTreeLarge()) {
    nextSweep_ = now;
    sweep();
    return;
  }
  for (const RecentStop& task : recentStops_) {
    takeEventOf(task.tid);
  }
  if (now < nextSweep_) {
    return;
  }
  sweep();
  // Whoever the sweep found was overlooked, and may not be the last.
  const bool wasNeeded = std::ranges::any_of(ready_, [&](const WaitEvent& event) {
    return std::ranges::find(recentStops_, event.tid, &RecentStop::tid) == recentStops_.end();
  });
  nextSweep_ = wasNeeded ? now : now + (kSweepIntervalPerTask * static_cast<int>(tasks_->size()));
}

void Waiter::sweep() {
  needsSweep_ = false;
  while (const auto event = kernel_->peekAny()) {
    if (event->kind == WaitEvent::Kind::Ended) {
      // A zombie hides those behind it until it is reaped.
      while (const auto stop = kernel_->takeStop(Kernel::kAnyTask)) {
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
    if (const auto stop = kernel_->takeStop(event->tid)) {
      push(*stop);
    }
  }
}

std::optional<WaitEvent> Waiter::nextFor(int tid) {
  needsSweep_ = true;
  const Clock::time_point start = kernel_->now();
  const Clock::time_point limit = endOfPolling(start);
  for (unsigned rounds = 1; kernel_->now() < limit; yieldAtTimes(++rounds)) {
    if (const auto stop = kernel_->takeStop(tid)) {
      noteWait(kernel_->now() - start);
      return stop;
    }
  }
  for (int waited = 0; waited < kPatienceSteps;) {
    const bool isQuiet = !kernel_->awaitChildSignal(kPatienceStep);
    if (const auto stop = kernel_->takeStop(tid)) {
      noteWait(kernel_->now() - start);
      return stop;
    }
    // A dead leader is not reported while its threads are unreaped, so ask /proc.
    if (isQuiet) {
      ++waited;
      if (kernel_->isDying(tid)) {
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
  kernel_->takeStop(tid);
  std::erase_if(ready_, [&](const WaitEvent& event) { return event.tid == tid; });
}

bool Waiter::hasEventOf(int tid) const {
  return std::ranges::find(ready_, tid, &WaitEvent::tid) != ready_.end();
}

}  // namespace chaperone
