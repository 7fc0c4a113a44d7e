#include "arch/linux/ptrace_backend.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/call_stops.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/memory/memory_watch.h"
#include "arch/linux/memory/releases.h"
#include "arch/linux/restart/signal_stops.h"
#include "arch/linux/special_calls.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/seize.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

constexpr int kCallStopSignal = SIGTRAP | 0x80;  // PTRACE_O_TRACESYSGOOD

unsigned long eventMessage(int tid) {
  unsigned long message = 0;
  ::ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
  return message;
}

}  // namespace

PtraceBackend::PtraceBackend(const Demands& demands, bool pushDown)
    : tree_{.confining = demands.confining,
            .pushesDown = pushDown,
            .watchesNames = demands.locksNames},
      ending_(tree_, demands.graceAfterCommand),
      stops_(demands.stops),
      wantsNotifications_(!demands.confining && !demands.observesResults &&
                          isOn(FastPath::Notifications) && canUseNotifications()) {
  stops_.add(specialCalls());
  stops_.add(callsFor(demands.memory));
  if (demands.locksNames) {
    stops_.add(NameGate::nameChangers());
  }
}

// Once the listener has closed, a notified call fails, and the program would run on until our exit.
PtraceBackend::~PtraceBackend() {
  if (tree_.listener.isOpen()) {
    killTree();
  }
}

void PtraceBackend::killTree() const {
  for (Task* task : tree_.tasks.all()) {
    task->sendSignal(SIGKILL);
  }
}

BpfProgram PtraceBackend::adopt(int pid) {
  // First, so that the user's process is still free to report a failure.
  BpfProgram filter = compileFilter(stops_, {.refuseUnknown = tree_.confining,
                                             .pushDown = tree_.pushesDown,
                                             .notifies = wantsNotifications_});
  commandPid_ = pid;
  nextStop_ = stop::Start{&seizeLauncher(tree_, pid, stops_), false};
  return filter;
}

void PtraceBackend::attach(int pid) {
  nextStop_ = stop::Start{&seizeRunning(tree_, pid), true};
  commandHasStarted_ = true;
  tree_.isAttached = true;
}

Stop PtraceBackend::wait(Deadline deadline) {
  for (;; resume()) {
    if (nextStop_) {
      return *std::exchange(nextStop_, std::nullopt);
    }
    if (!tree_.notices.empty()) {
      stop::Notice notice = std::move(tree_.notices.front());
      tree_.notices.pop_front();
      return notice;
    }
    ending_.advance();
    if (isDone()) {
      return stop::Finished{};
    }
    std::optional<WaitEvent> event = tree_.gate.nextAdmitted();
    if (!event) {
      const Deadline chores = earlier(earlier(tree_.nextWaitDeadline, ending_.nextStep()),
                                      earlier(tree_.gate.nextCheck(), nursery_.nextCheck()));
      event = tree_.waiter.next(earlier(deadline, chores));
    } else if (tree_.waiter.hasEventOf(event->tid)) {
      continue;  // it was killed while it waited
    }
    if (std::optional<Stop> stop = translate(*event)) {
      return *stop;
    }
    if (event->kind == WaitEvent::Kind::Timeout && deadline && *deadline <= Clock::now()) {
      return stop::Timeout{};
    }
  }
}

bool PtraceBackend::isDone() const {
  if (isQuitting_ && !tree_.isAttached) {
    return true;
  }
  if (isQuitting_) {
    // A leader that has left cannot be detached, and is not reported while its threads live.
    return nursery_.isEmpty() && std::ranges::all_of(tree_.tasks.all(), [&](Task* task) {
             return task->state().isExiting ||
                    (!isLingering_ && task->state().resumption.isTransferring());
           });
  }
  return tree_.tasks.size() == 0 && nursery_.isEmpty();
}

std::optional<Stop> PtraceBackend::translate(const WaitEvent& event) {
  Task* task = tree_.tasks.find(event.tid);
  switch (event.kind) {
    case WaitEvent::Kind::Stopped:
      if (task == nullptr && event.ptraceEvent == PTRACE_EVENT_EXEC) {
        // It has taken the id of a leader that we never had, or have let go.
        task = tree_.tasks.find(static_cast<int>(eventMessage(event.tid)));
      }
      if (task != nullptr) {
        return translateStop(*task, event);
      }
      nursery_.holdUnclaimed(event);
      break;
    case WaitEvent::Kind::Ended:
      if (tree_.gate.holdsId(event.tid)) {
        break;  // it stays a zombie, and is reported again
      }
      if (task != nullptr) {
        return onEnd(*task, event.how);
      }
      nursery_.forget(event.tid);
      Waiter::reap(event.tid);
      break;
    case WaitEvent::Kind::Notified:
      return onNotification();
    case WaitEvent::Kind::Timeout:
      keepHouse();
      break;
    case WaitEvent::Kind::Quit:
      onQuit(event);
      break;
  }
  return std::nullopt;
}

std::optional<Stop> PtraceBackend::onNotification() {
  const std::optional<Notification> notification = tree_.listener.receive();
  if (!notification) {
    return std::nullopt;
  }
  Task* task = tree_.tasks.find(static_cast<int>(notification->pid));
  if (task == nullptr) {
    tree_.listener.reply(*notification, -ENOSYS);  // as for any stop that has no tracer
    return std::nullopt;
  }
  task->state().notification = notification;
  return translateStop(
      *task, {.kind = WaitEvent::Kind::Stopped, .tid = task->tid(), .signal = kCallStopSignal});
}

std::optional<Stop> PtraceBackend::translateStop(Task& task, const WaitEvent& event) {
  if (isHeldByRelease(task, event) || !tree_.gate.admitStop(task, event)) {
    return std::nullopt;
  }
  TaskState& state = task.state();
  state.isStopped = true;
  state.stops += event.wasHeld ? 0 : 1;
  current_ = &task;
  sequel_ = Sequel::Resume;

  if (event.signal == kCallStopSignal || event.ptraceEvent == PTRACE_EVENT_SECCOMP ||
      (event.ptraceEvent == PTRACE_EVENT_STOP && state.call && state.call->endsInInterrupt)) {
    return onCall(task, event);
  }
  switch (event.ptraceEvent) {
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
      if (Task* child = nursery_.claim(task); child != nullptr && child->pid() != task.pid()) {
        return stop::Fork{child, task.pid()};
      }
      return std::nullopt;
    case PTRACE_EVENT_EXEC:
      return onExec(task, event);
    case PTRACE_EVENT_EXIT:
      return onExiting(task);
    case PTRACE_EVENT_STOP:
      tree_.gate.leave(task);
      onEventStop(task, event.signal);
      return std::nullopt;
    default:
      state.signalToDeliver = event.signal;
      sequel_ = Sequel::Signal;
      if (const std::optional<Signal> signal = readSignal(task); signal && commandHasStarted_) {
        return stop::SignalDelivery{&task, *signal};
      }
      return std::nullopt;
  }
}

std::optional<Stop> PtraceBackend::onCall(Task& task, const WaitEvent& event) {
  CallStopOutcome outcome = handleCallStop(task, event);
  sequel_ = outcome.isExit ? Sequel::Exit : Sequel::Entry;
  if (outcome.isHeld) {
    sequel_ = Sequel::None;
  }
  if (const auto* entry =
          outcome.report ? std::get_if<stop::CallEntry>(&*outcome.report) : nullptr) {
    // Up to its exec, the first process is still running our own code.
    if (isQuitting_ || (!commandHasStarted_ && entry->call->id != Sys::execve)) {
      return std::nullopt;
    }
  }
  return std::move(outcome.report);
}

std::optional<Stop> PtraceBackend::onExec(Task& leader, const WaitEvent& event) {
  const auto formerTid = static_cast<int>(eventMessage(event.tid));
  Task* task = tree_.tasks.find(formerTid);
  if (task == nullptr) {
    task = &leader;  // it has been killed since
  }
  tree_.gate.forget(*task);
  tree_.gate.forget(leader);
  tree_.tasks.finishExec(*task);
  TaskState& state = task->state();
  state = {.unfiltered = state.unfiltered,
           .isStopped = true,
           .isAtProgramStart = true,
           .awaitsInterrupt = state.awaitsInterrupt};
  current_ = task;
  commandHasStarted_ = true;
  killIfOfUnknownAbi(*task);
  return stop::Exec{task, formerTid};
}

// The end of a PID namespace's init kills us before we would hear of it.
std::optional<Stop> PtraceBackend::onExiting(Task& task) {
  task.state().isGone = false;
  task.state().isExiting = true;
  tree_.gate.forget(task);
  std::optional<Stop> release;
  if (std::optional<Release> found = findReleaseByEnd(task)) {
    release = stop::MemoryRelease{&task, std::move(*found)};
  }
  if (task.pid() != 1 || tree_.isAttached ||
      !std::ranges::all_of(task.group().threads,
                           [](Task* thread) { return thread->state().isExiting; })) {
    return release;
  }
  const auto status = static_cast<int>(eventMessage(task.tid()));
  sequel_ = Sequel::LeaveAsInit;
  nextStop_ =
      stop::End{&task,
                WIFSIGNALED(status) ? ProcessEnd{0, WTERMSIG(status), WCOREDUMP(status) != 0}
                                    : ProcessEnd{WEXITSTATUS(status)},
                true, true};
  return release;
}

bool PtraceBackend::reportsRelease(Task& task) {
  if (std::optional<Release> release = isQuitting_ ? std::nullopt : findReleaseByCall(task)) {
    nextStop_ = stop::MemoryRelease{&task, std::move(*release)};
  }
  return nextStop_.has_value();
}

void PtraceBackend::onEventStop(Task& task, int signal) {
  TaskState& state = task.state();
  state.awaitsInterrupt = false;
  if (const std::optional<SpelledCall> call = std::exchange(state.inheritedCall, std::nullopt)) {
    task.changeRegisters(
        [&](Registers& registers) { registers.restoreArguments(*call->abi, call->registers()); });
  }
  state.lastCall.atEventStop(task);
  const bool isJobControl = signal != SIGTRAP;
  if (isJobControl) {
    state.resumption.afterJobControlStop(task);
  } else {
    state.resumption.afterNeedlessWakeUp(task);
  }

  if (isQuitting_ && !state.resumption.isTransferring()) {
    ::ptrace(PTRACE_DETACH, task.tid(), nullptr, nullptr);
    tree_.tasks.remove(task);
    sequel_ = Sequel::None;
  } else if (isJobControl) {
    task.listen();
    sequel_ = Sequel::None;
  }
}

std::optional<Stop> PtraceBackend::onEnd(Task& task, const ProcessEnd& how) {
  current_ = &task;
  sequel_ = Sequel::Reap;
  for (Task* thread : task.group().threads) {
    thread->state().isGone |= thread == &task || task.tid() == task.pid();
  }
  // A leader's end is reported last. We may have attached to a process whose leader had left.
  const std::size_t threads = task.group().threads.size();
  if (task.tid() != task.pid() && (threads > 1 || isQuitting_)) {
    return stop::ThreadEnd{task.tid()};
  }
  stop::End end{&task, how, task.pid() == commandPid_, tree_.tasks.size() == threads};
  end.how.wasLeftBehind = ending_.hasKilled() && how.signal == SIGKILL;
  end.isHeldBack = end.isCommand && !end.isLast && ending_.begin(task.pid(), how);
  return end;
}

void PtraceBackend::onQuit(const WaitEvent& event) {
  if (std::exchange(isQuitting_, true)) {
    return;
  }
  if (!tree_.isAttached) {
    killTree();  // before the supervisors clear up after it
    tree_.notices.push_back({commandPid_, Action::Kill,
                             fmt::format("the monitor got {} from process {}, and takes the "
                                         "program with it",
                                         signalName(event.signal), event.tid)});
    return;
  }
  for (Task* task : tree_.tasks.all()) {
    task->state().isExiting |= stateOf(task->tid()) == 'Z';
    task->interrupt();
  }
}

void PtraceBackend::keepHouse() {
  tree_.gate.dismissSleepers();
  nursery_.dropOrphans();
  if (tree_.nextWaitDeadline && *tree_.nextWaitDeadline <= Clock::now()) {
    tree_.nextWaitDeadline.reset();
    for (Task* task : tree_.tasks.all()) {
      task->state().resumption.enforceDeadline(*task);
    }
  }
}

void PtraceBackend::resume() {
  if (nextStop_ || (sequel_ == Sequel::Entry && reportsRelease(*current_))) {
    return;
  }
  const Sequel sequel = std::exchange(sequel_, Sequel::None);
  switch (sequel) {
    case Sequel::None:
      return;
    case Sequel::Reap:
      reap(*current_);
      return;
    case Sequel::LeaveAsInit:
      ::ptrace(PTRACE_DETACH, current_->tid(), nullptr, nullptr);
      isQuitting_ = true;
      return;
    case Sequel::Entry:
      concludeEntry(*current_);
      break;
    case Sequel::Exit:
      concludeExit(*current_);
      break;
    case Sequel::Signal:
      concludeSignal(*current_);
      break;
    case Sequel::Resume:
      break;
  }
  TaskState& state = current_->state();
  state.awaitsInterrupt |= isQuitting_ && !state.resumption.isTransferring();
  state.isAtProgramStart = false;
  if (isReadyToResume(*current_)) {
    current_->resume();
  }
}

void PtraceBackend::reap(Task& task) {
  const int tid = task.tid();
  if (tid != task.pid()) {
    tree_.tasks.remove(task);
  } else {
    if (Task* parent = tree_.tasks.find(task.group().parentTid)) {
      expectSignal(*parent);
    }
    for (Task* thread : std::vector(task.group().threads)) {
      tree_.tasks.remove(*thread);
    }
    commandPid_ = tid == commandPid_ ? 0 : commandPid_;
  }
  if (!ending_.holdsBack(tid)) {
    Waiter::reap(tid);
  }
}

Tracee* PtraceBackend::anyThread(int pid) {
  const Task* leader = tree_.tasks.find(pid);
  // The newest, since a leader that has left has no memory or files to look at.
  return leader == nullptr ? nullptr : leader->group().threads.back();
}

void PtraceBackend::linger() {
  isLingering_ = true;
  while (!std::holds_alternative<stop::Finished>(wait({}))) {
    resume();
  }
}

}  // namespace chaperone
