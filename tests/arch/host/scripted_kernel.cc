#include "tests/arch/host/scripted_kernel.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <ranges>
#include <stdexcept>

namespace chaperone {
namespace {

using namespace std::chrono_literals;
using Place = ScriptedKernel::Thread::Place;

constexpr auto kStepTime = 10us;
constexpr auto kIdleStepTime = 1ms;
constexpr auto kHung = 40s;  // beyond the backend's longest wait
constexpr unsigned kMostSteps = 200'000;

bool isUnreceived(const ScriptedKernel::Thread& thread) {
  return thread.notification && !thread.isReceived;
}

}  // namespace

ScriptedKernel::ScriptedKernel(const Script& script, unsigned seed)
    : random_(seed + 1), polls_(seed % 2 == 0) {
  threads_[kFirstPid] = {
      .tid = kFirstPid, .pid = kFirstPid, .script = {script.begin(), script.end()}};
}

void ScriptedKernel::atTime(Clock::duration time, std::function<void()> action) {
  timed_.emplace(Clock::time_point(time), std::move(action));
}

void ScriptedKernel::step() {
  if (++steps_ > kMostSteps || elapsed() > kHung) {
    throw std::runtime_error("the tree hangs");
  }
  now_ += kStepTime;
  if (const auto action = planned_.extract(steps_)) {
    action.mapped()();
  }
  while (!timed_.empty() && timed_.begin()->first <= now_) {
    timed_.extract(timed_.begin()).mapped()();
  }
  for (auto& [tid, thread] : threads_) {
    if (random_() % 3 != 0) {
      advance(thread);
    }
  }
}

void ScriptedKernel::waitUntil(Deadline deadline, const std::function<bool()>& isOver) {
  for (step(); !isOver() && (!deadline || now_ < *deadline); step()) {
    bool hasMoved = false;
    for (auto& [tid, thread] : threads_) {
      hasMoved = advance(thread) || hasMoved;
    }
    if (!hasMoved) {
      now_ = *earlier(deadline, now_ + kIdleStepTime);
    }
  }
}

ScriptedKernel::Thread& ScriptedKernel::named(int tid) {
  step();
  Thread& thread = threads_.at(tid);
  EXPECT_NE(thread.place, Place::Reaped) << "a request names an id that is free again";
  return thread;
}

ScriptedKernel::Thread* ScriptedKernel::stopped(int tid) {
  Thread& thread = named(tid);
  return thread.stop ? &thread : nullptr;
}

void ScriptedKernel::kill(int tid) {
  const auto victim = threads_.find(tid);
  for (auto& [id, thread] : threads_) {
    if (victim != threads_.end() && thread.pid == victim->second.pid &&
        thread.place < Place::Dying) {
      thread.isKilled = true;
      thread.stop.reset();
      thread.notification.reset();
    }
  }
}

int ScriptedKernel::seize(int tid, TraceOptions options) {
  threads_.at(tid).options = options;
  return 0;
}

void ScriptedKernel::interrupt(int tid) { named(tid).hasInterrupt = true; }

void ScriptedKernel::setOptions(int tid, TraceOptions options) {
  if (Thread* thread = stopped(tid)) {
    thread->options = options;
  }
}

void ScriptedKernel::resume(int tid, RunUntil next, int /*signal*/) {
  Thread& thread = named(tid);
  EXPECT_TRUE(thread.isKilled || (thread.stop && thread.isStopTaken))
      << "a thread is resumed from a stop that the backend does not hold";
  if (thread.stop) {
    thread.stop.reset();
    thread.isStepped = next == RunUntil::AnyCallStop;
  }
}

bool ScriptedKernel::detach(int /*tid*/) {
  ADD_FAILURE() << "a thread of a tree that we started is let go";
  return false;
}

std::optional<CallStop> ScriptedKernel::callStop(int tid) {
  const Thread* thread = stopped(tid);
  if (thread == nullptr) {
    return std::nullopt;
  }
  const AbiTable& abi = abiTables().front();
  return CallStop{.kind = thread->stopKind,
                  .abi = &abi,
                  .number = thread->registers.callNumber(),
                  .registers = thread->registers.arguments(abi),
                  .instructionPointer = thread->registers.instructionPointer(),
                  .result = thread->registers.result()};
}

std::optional<Registers> ScriptedKernel::registers(int tid) {
  const Thread* thread = stopped(tid);
  return thread != nullptr ? std::optional(thread->registers) : std::nullopt;
}

void ScriptedKernel::setRegisters(int tid, const Registers& registers) {
  if (Thread* thread = stopped(tid)) {
    thread->registers = registers;
  }
}

std::optional<int> ScriptedKernel::eventMessage(int tid) {
  const Thread* thread = stopped(tid);
  return thread != nullptr ? std::optional(thread->message) : std::nullopt;
}

std::optional<siginfo_t> ScriptedKernel::signalInfo(int tid) {
  const Thread* thread = stopped(tid);
  if (thread == nullptr) {
    return std::nullopt;
  }
  siginfo_t info{};
  info.si_signo = thread->stop->signal;
  return info;
}

bool ScriptedKernel::hasBeenKilled(int tid) {
  const Thread* thread = stopped(tid);
  return thread == nullptr || thread->stop->kind == WaitEvent::Kind::Exiting;
}

std::optional<std::uint64_t> ScriptedKernel::signalMask(int tid) {
  const Thread* thread = stopped(tid);
  return thread != nullptr ? std::optional(thread->mask) : std::nullopt;
}

void ScriptedKernel::setSignalMask(int tid, std::uint64_t mask) {
  if (Thread* thread = stopped(tid)) {
    thread->mask = mask;
  }
}

void ScriptedKernel::killProcess(int pid) { kill(named(pid).tid); }

bool ScriptedKernel::signalThread(int pid, int tid, int signal) {
  step();
  const auto found = threads_.find(tid);
  if (found == threads_.end() || found->second.pid != pid || found->second.place == Place::Reaped) {
    return false;
  }
  if (signal == SIGKILL) {
    kill(tid);
  }
  return true;
}

std::optional<WaitEvent> ScriptedKernel::takeStop(int tid) {
  step();
  for (auto& [id, thread] : threads_) {
    if ((tid == kAnyTask || tid == id) && thread.stop && !std::exchange(thread.isStopTaken, true)) {
      return thread.stop;
    }
  }
  return std::nullopt;
}

// A leader's end shows only once its threads have been reaped.
bool ScriptedKernel::hasVisibleEnd(const Thread& thread) const {
  return thread.place == Place::Zombie &&
         std::ranges::none_of(std::views::values(threads_), [&](const Thread& other) {
           return other.pid == thread.tid && other.tid != thread.tid &&
                  other.place != Place::Reaped;
         });
}

std::optional<WaitEvent> ScriptedKernel::peekEnd(int tid) {
  step();
  if (!threads_.contains(tid) || !hasVisibleEnd(threads_.at(tid))) {
    return std::nullopt;
  }
  return WaitEvent{.kind = WaitEvent::Kind::Ended, .tid = tid};
}

// Like the kernel, it always begins with the newest tracee.
std::optional<WaitEvent> ScriptedKernel::peekAny() {
  step();
  for (const auto& [tid, thread] : std::views::reverse(threads_)) {
    if (hasVisibleEnd(thread)) {
      return WaitEvent{.kind = WaitEvent::Kind::Ended, .tid = tid};
    }
    if (thread.stop && !thread.isStopTaken) {
      return thread.stop;
    }
  }
  return std::nullopt;
}

void ScriptedKernel::reap(int tid) {
  Thread& thread = named(tid);
  EXPECT_TRUE(hasVisibleEnd(thread)) << "a thread is reaped before its end";
  thread.place = Place::Reaped;
  if (hasVisibleEnd(threads_.at(thread.pid))) {
    signalTracer(thread.pid);
  }
}

bool ScriptedKernel::isOurs(int tid) {
  step();
  return threads_.contains(tid) && threads_.at(tid).place != Place::Reaped;
}

std::optional<siginfo_t> ScriptedKernel::awaitSignal(Deadline deadline) {
  waitUntil(deadline, [&] { return childSignal_ || isAskedToQuit_; });
  siginfo_t info{};
  if (std::exchange(isAskedToQuit_, false)) {
    info.si_signo = SIGTERM;
    info.si_code = SI_USER;
  } else if (childSignal_) {
    info.si_signo = SIGCHLD;
    info.si_pid = *std::exchange(childSignal_, std::nullopt);
  }
  return info.si_signo != 0 ? std::optional(info) : std::nullopt;
}

bool ScriptedKernel::awaitChildSignal(Clock::duration patience) {
  waitUntil(now_ + patience, [&] { return childSignal_.has_value(); });
  return std::exchange(childSignal_, std::nullopt).has_value();
}

Kernel::Pending ScriptedKernel::awaitInput(Deadline deadline, std::span<const int> /*others*/) {
  const auto pending = [&] {
    return Pending{std::ranges::any_of(std::views::values(threads_), isUnreceived),
                   childSignal_ || isAskedToQuit_};
  };
  waitUntil(deadline, [&] { return pending().notification || pending().signal; });
  return pending();
}

std::optional<Notification> ScriptedKernel::receive() {
  step();
  for (auto& [tid, thread] : threads_) {
    if (isUnreceived(thread)) {
      thread.isReceived = true;
      return thread.notification;
    }
  }
  return std::nullopt;
}

bool ScriptedKernel::reply(const Notification& notification, std::optional<std::int64_t> result) {
  Thread& thread = named(static_cast<int>(notification.pid));
  if (!thread.notification) {
    EXPECT_TRUE(thread.isKilled) << "a notification is answered twice";
    return false;
  }
  thread.notification.reset();
  thread.place = result ? Place::Return : Place::Call;
  thread.registers.setResult(result.value_or(-ENOSYS));
  return true;
}

std::string ScriptedKernel::procFile(int tid, std::string_view name) {
  const Thread& thread = named(tid);
  if (name == "status") {
    return "PPid:\t" + std::to_string(thread.parentPid) + "\n";
  }
  return name == "wchan" ? thread.sleepsIn : "";
}

bool ScriptedKernel::isDying(int tid) { return named(tid).place >= Place::Zombie; }

char ScriptedKernel::stateOf(int tid) {
  const Thread& thread = named(tid);
  if (thread.place >= Place::Zombie) {
    return 'Z';
  }
  if (thread.stop) {
    return 't';
  }
  return thread.sleepsIn.empty() && !thread.notification ? 'R' : 'S';
}

void ScriptedKernel::sleep(Clock::duration time) {
  waitUntil(now_ + time, [] { return false; });
}

}  // namespace chaperone
