#include "arch/linux/relay.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <utility>

#include "arch/linux/host/channel.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/pointed_call.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kTurnsPerLook = 32;
constexpr auto kPatience = 20ms;  // a parent in vfork(2) cannot stop while we hold its child
constexpr auto kLastReserve = 150ms;

// The kernel counts in ticks, and may be somewhat ahead of this.
Clock::duration timeUsed() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

[[noreturn]] void lose(int tid) {
  throw Error(
      fmt::format("thread {} was lost while a new monitor took over, as the hard limit on "
                  "processor time (ulimit -t) demands",
                  tid));
}

void finishCall(Task& task) {
  for (std::optional<CallStop> stop; !stop || stop->kind != CallStop::Kind::Exit;
       stop = task.callStop()) {
    task.kernel().resume(task.tid(), RunUntil::AnyCallStop, 0);
    const std::optional<WaitEvent> event = task.tree().waiter.nextFor(task.tid());
    if (!event || event->endsThread() || event->kind == WaitEvent::Kind::Signal) {
      lose(task.tid());
    }
  }
}

// A thread on its way from one tracer to the next.
struct Traveller {
  Task* task;
  Registers registers;
  std::uint64_t mask;
};

// The thread is let go into a sleep that only the new monitor can end. With no tracer, our filter
// fails each call that it would stop, so this one has a mark.
void sendOff(const Traveller& traveller, int newMonitor) {
  Task& task = *traveller.task;
  const auto point = [&](Sys id, const ArgRegisters& arguments) {
    const std::optional<Registers> registers = registersForCall(task, id, arguments);
    if (!registers) {
      lose(task.tid());
    }
    task.setRegisters(*registers);
  };
  task.kernel().setSignalMask(task.tid(), ~std::uint64_t{0});
  point(Sys::prctl, {PR_SET_PTRACER, static_cast<std::uint64_t>(newMonitor)});  // for Yama
  finishCall(task);
  point(Sys::ppoll, {0, 0, 0, 0, 0, kRelayMark});
  task.kernel().detach(task.tid());
}

void receive(const Traveller& traveller) {
  Task& task = *traveller.task;
  const TraceOptions options{.isOwner = true, .stopsAtEnd = task.state().history.stopsAtEnd};
  if (task.kernel().seize(task.tid(), options) != 0) {
    lose(task.tid());
  }
  for (;;) {
    task.kernel().interrupt(task.tid());
    const std::optional<WaitEvent> event = task.tree().waiter.nextFor(task.tid());
    if (!event || event->endsThread()) {
      lose(task.tid());
    }
    if (event->kind == WaitEvent::Kind::Interrupt) {
      task.setRegisters(traveller.registers);
      task.kernel().setSignalMask(task.tid(), traveller.mask);
      task.tree().waiter.push(*event);
      return;
    }
    task.kernel().resume(task.tid(), RunUntil::FilteredCall,
                         event->signal == SIGSTOP ? SIGSTOP : 0);
  }
}

}  // namespace

Relay::Relay(Tree& tree) : tree_(&tree) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_CPU, &limit) == 0 && limit.rlim_max < INT32_MAX) {
    limit_.emplace(limit.rlim_max);
    tree.mayRelay = !tree.confining;  // whose guards know the monitor by its id
  }
}

void Relay::advance(bool isCalm, int commandPid) {
  if (givesUpAt_) {
    return gather(isCalm);
  }
  if (!limit_ || ++turns_ % kTurnsPerLook != 0) {
    return;
  }
  const Clock::duration allowed = *limit_;
  const Clock::duration used = timeUsed();
  if (used > allowed - kLastReserve - (allowed / 10)) {
    if (tree_->isAttached) {
      throw Error(fmt::format("its hard limit of {} s of processor time (ulimit -t) is used up",
                              limit_->count()));
    }
    tree_->notices.push_back(
        {commandPid, Action::Kill,
         fmt::format(
             "the hard limit of {} s of processor time (ulimit -t) binds the monitor, which "
             "works for all processes and has used that up; {}. Use a soft limit, or set it "
             "inside the command",
             limit_->count(),
             obstacle_.empty() ? "the program never stood still for a new one" : obstacle_)});
    for (Task* task : tree_->tasks.all()) {
      task->sendSignal(SIGKILL);
    }
    limit_.reset();
  } else if (used > allowed / 2 && tree_->kernel->now() >= nextTry_) {
    obstacle_ = findObstacle();
    nextTry_ = tree_->kernel->now() + (2 * kPatience);
    if (obstacle_.empty()) {
      givesUpAt_ = tree_->kernel->now() + kPatience + (tree_->tasks.size() * 100us);
      gather(isCalm);
    }
  }
}

std::string Relay::findObstacle() const {
  if (!tree_->mayRelay || tree_->isAttached) {
    return "one that confines cannot hand over to a new one";
  }
  if (statusNumber(::getpid(), "Threads") != 1) {
    return "a supervisor has threads, which a new one would lack";
  }
  const bool isOpen = std::ranges::all_of(tree_->tasks.all(), [](const Task* task) {
    return task->pid() != 1 && !task->group().coverage.hasOwnFilter() &&
           !readProcLink(task->tid(), "exe").empty();
  });
  return isOpen ? ""
                : "a new one could not take over a process that is not dumpable, has a seccomp "
                  "filter or is PID 1";
}

bool Relay::holds(const WaitEvent& event) {
  if (givesUpAt_ && event.kind == WaitEvent::Kind::Interrupt) {
    held_.push_back(event);
    return true;
  }
  return false;
}

void Relay::gather(bool isCalm) {
  std::erase_if(held_, [&](const WaitEvent& event) {
    return tree_->tasks.find(event.tid) == nullptr || tree_->kernel->hasBeenKilled(event.tid);
  });
  for (Task* task : tree_->tasks.all()) {
    if (!task->state().awaitsInterrupt) {
      task->interrupt();
    }
  }
  const bool areAllHeld = isCalm && !held_.empty() && held_.size() == tree_->tasks.size();
  obstacle_ = areAllHeld ? findObstacle() : obstacle_;
  if (areAllHeld && obstacle_.empty()) {
    handOver();
  } else if (areAllHeld || tree_->kernel->now() >= givesUpAt_) {
    release();
  }
}

void Relay::release() {
  givesUpAt_.reset();
  for (const WaitEvent& event : std::exchange(held_, {})) {
    if (!tree_->waiter.hasEventOf(event.tid)) {
      tree_->waiter.push(event);
    }
  }
}

void Relay::handOver() {
  std::vector<Traveller> travellers;
  for (Task* task : tree_->tasks.all()) {
    const std::optional<Registers> registers = task->registers();
    const std::optional<std::uint64_t> mask = tree_->kernel->signalMask(task->tid());
    if (!registers || !mask || !registersForCall(*task, Sys::ppoll, {})) {
      return release();
    }
    travellers.push_back({task, *registers, *mask});
  }
  auto [ours, theirs] = Channel::open();
  // As our sibling, it is no more visible to the command than we are.
  const auto copy = static_cast<int>(::syscall(SYS_clone, CLONE_PARENT, 0L, 0L, 0L, 0L));
  if (copy < 0) {
    obstacle_ = "it cannot start a new one";
    return release();
  }
  try {
    if (copy > 0) {
      for (const Traveller& traveller : travellers) {
        sendOff(traveller, copy);
      }
      ours.send();
      theirs.close();
      std::ignore = ours.receive();
      ::_exit(0);
    }
    ::setsid();
    ours.close();
    std::ignore = theirs.receive();
    std::ranges::for_each(travellers, receive);
    theirs.send();
  } catch (const Error&) {
    // Those that are between us would sleep for ever.
    for (const Traveller& traveller : travellers) {
      traveller.task->sendSignal(SIGKILL);
    }
    if (copy > 0) {
      ::kill(copy, SIGKILL);
    }
    throw;
  }
  givesUpAt_.reset();
  held_.clear();
}

}  // namespace chaperone
