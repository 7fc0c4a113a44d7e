#include "arch/linux/ptrace_backend.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "arch/linux/forced_exit.h"
#include "arch/linux/host/linux_kernel.h"
#include "arch/linux/memory/memory_watch.h"
#include "arch/linux/memory/releases.h"
#include "arch/linux/names/gate_rules.h"
#include "arch/linux/restart/last_call.h"
#include "arch/linux/restart/resumed_wait.h"
#include "arch/linux/restart/resumption.h"
#include "arch/linux/restart/signal_stops.h"
#include "arch/linux/special_calls.h"
#include "arch/linux/task/delays.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/seize.h"
#include "arch/linux/task_tracee.h"
#include "runtime/base/fast_paths.h"

namespace chaperone {
namespace {

// What another thread's call needs of this one: that it gets past no stop.
std::optional<ParkReason> reasonToStandStill(const Task& task) {
  if (const std::shared_ptr<TentativeRelease> release = releaseThatHolds(task)) {
    return until::ReleaseSettles{release};
  }
  if (task.tree().gate.pauses(task.tid())) {
    return until::PauseEnds{};
  }
  return std::nullopt;
}

// The end of a PID namespace's init kills us before we would hear of it.
bool isLastThreadOfInit(const Task& task) {
  return task.pid() == 1 && !task.tree().isAttached &&
         std::ranges::all_of(task.group().threads, &Task::isExiting);
}

}  // namespace

PtraceBackend::PtraceBackend(Kernel& kernel, const Demands& demands, bool pushDown)
    : tree_{.kernel = &kernel,
            .makeTracee = makeTracee,
            .confining = demands.confining,
            .pushesDown = pushDown,
            .watchesNames = demands.locksNames},
      ending_(tree_, demands.graceAfterCommand),
      stops_(demands.stops),
      recordable_(demands.recordable),
      wantsNotifications_(!demands.confining && !demands.observesResults &&
                          isOn(FastPath::Notifications) && canUseNotifications()) {
  stops_.add(specialCalls());
  stops_.add(callsFor(demands.memory));
  if (demands.locksNames) {
    stops_.add(nameChangers());
  }
}

// Once the listener has closed, a notified call fails, and the program would run on until our exit.
PtraceBackend::~PtraceBackend() {
  if (tree_.kernel->hasListener()) {
    killTree();
  }
  if (current_) {
    std::move(*current_).abandon();
  }
}

void PtraceBackend::killTree() const {
  for (Task* task : tree_.tasks.all()) {
    task->sendSignal(SIGKILL);
  }
}

BpfProgram PtraceBackend::adopt(int pid) {
  recorder_ = recordable_ ? Recorder::make(tree_, *recordable_) : nullptr;
  if (recorder_) {
    stops_.add(Recorder::threats());
  }
  // First, so that the user's process is still free to report a failure.
  BpfProgram filter =
      compileFilter(stops_, {.refuseUnknown = tree_.confining,
                             .pushDown = tree_.pushesDown,
                             .notifies = wantsNotifications_ && !recorder_,
                             .letsRelaySleep = tree_.mayRelay,
                             .stub = recorder_ ? recorder_->rights() : StubRights{}});
  commandPid_ = pid;
  starts_.push_back({&seizeLauncher(tree_, pid, stops_).tracee(), false});
  return filter;
}

std::vector<PtraceBackend::Attached> PtraceBackend::attach(std::span<const int> pids) {
  stage_ = Stage::Supervising;
  tree_.isAttached = true;
  std::vector<Attached> attached;
  for (const int pid : pids) {
    if (tree_.tasks.find(pid) == nullptr) {
      Task& first = seizeRunning(tree_, pid);
      starts_.push_back({&first.tracee(), true});
      attached.push_back({first.pid(), first.group().threads.size()});
    }
  }
  // Only now, so that a refusal leaves them all undisturbed.
  for (Task* thread : tree_.tasks.all()) {
    noticeIfStuck(*thread);
    thread->interrupt();
  }
  return attached;
}

std::optional<Stop> PtraceBackend::nextQueued() {
  if (!starts_.empty()) {
    const stop::Start start = starts_.front();
    starts_.pop_front();
    return start;
  }
  if (nextReport_) {
    return std::exchange(nextReport_, std::nullopt);
  }
  if (std::optional<Stop> recorded = recorder_ ? recorder_->nextReport() : std::nullopt) {
    return recorded;
  }
  if (!tree_.notices.empty()) {
    stop::Notice notice = std::move(tree_.notices.front());
    tree_.notices.pop_front();
    return notice;
  }
  return std::nullopt;
}

std::optional<WaitEvent> PtraceBackend::nextEvent(Deadline deadline) {
  if (stage_ == Stage::Supervising) {
    relay_.advance(nursery_.isEmpty(), commandPid_);
  }
  std::optional<WaitEvent> event = tree_.parking.nextWoken(tree_);
  if (!event) {
    event = tree_.waiter.next(earlier(deadline, nextTimeout()));
  } else if (tree_.waiter.hasEventOf(event->tid)) {
    return std::nullopt;  // it was killed while it waited
  }
  if (recorder_) {
    recorder_->catchUp(*event);
  }
  return event;
}

Stop PtraceBackend::wait(Deadline deadline) {
  for (;; resume()) {
    if (std::optional<Stop> queued = nextQueued()) {
      return std::move(*queued);
    }
    const std::optional<WaitEvent> event = std::exchange(nextEvent_, std::nullopt);
    if (!event) {
      ending_.advance();
      if (isDone()) {
        return stop::Finished{};
      }
      nextEvent_ = nextEvent(deadline);
      continue;
    }
    Handled handled = handle(*event);
    if (handled.stop) {
      current_.emplace(std::move(*handled.stop));
    }
    if (handled.report) {
      return *handled.report;
    }
    if (event->kind == WaitEvent::Kind::Timeout && deadline && *deadline <= tree_.kernel->now()) {
      return stop::Timeout{};
    }
  }
}

Deadline PtraceBackend::nextTimeout() const {
  Deadline next;
  for (const Deadline one :
       {tree_.nextWaitDeadline, ending_.nextStep(), tree_.gate.nextCheck(), nursery_.nextCheck(),
        relay_.nextStep(), nextDelayCheck(tree_), recorder_ ? recorder_->nextLook() : Deadline{}}) {
    next = earlier(next, one);
  }
  return next;
}

bool PtraceBackend::isDone() const {
  if (isQuitting() && !tree_.isAttached) {
    return true;
  }
  if (isQuitting()) {
    // A leader that has left cannot be detached, and is not reported while its threads live.
    return nursery_.isEmpty() && std::ranges::all_of(tree_.tasks.all(), [&](Task* task) {
             return task->isExiting() ||
                    (stage_ != Stage::FinishingTransfers && task->state().restart.isTransferring());
           });
  }
  return tree_.tasks.size() == 0 && nursery_.isEmpty();
}

Handled PtraceBackend::handle(const WaitEvent& event) {
  switch (event.kind) {
    case WaitEvent::Kind::Ended:
      return onEnd(event);
    case WaitEvent::Kind::Notified:
      return onNotification();
    case WaitEvent::Kind::Readable:
      return {.report = stop::Readable{}};
    case WaitEvent::Kind::Timeout:
      onTimeout();
      return {};
    case WaitEvent::Kind::Quit:
      onQuit(event);
      return {};
    default:
      break;
  }
  Task* task = tree_.tasks.find(event.tid);
  if (task == nullptr && event.kind == WaitEvent::Kind::Exec) {
    // It has taken the id of a leader that we never had, or have let go.
    task = tree_.tasks.find(tree_.kernel->eventMessage(event.tid).value_or(0));
  }
  if (task == nullptr) {
    nursery_.parkUnclaimed(event);
    return {};
  }
  return onStop(*task, event);
}

Handled PtraceBackend::onNotification() {
  const std::optional<Notification> notification = tree_.kernel->receive();
  if (!notification) {
    return {};
  }
  Task* task = tree_.tasks.find(static_cast<int>(notification->pid));
  if (task == nullptr || task->isGone()) {
    tree_.kernel->reply(*notification, -ENOSYS);  // as for any stop that has no tracer
    return {};
  }
  beginNotifiedCall(*task, *notification);
  return onStop(*task, {.kind = WaitEvent::Kind::Call, .tid = task->tid()});
}

Handled PtraceBackend::onStop(Task& task, const WaitEvent& event) {
  tree_.counts.noteEvent(event);
  // Neither is ever parked: an exec waits for the other threads to end.
  if (event.endsThread()) {
    return event.kind == WaitEvent::Kind::Exec ? onExec(task, event) : onExiting(task, event);
  }
  if (task.isGone()) {
    return {};
  }
  if (relay_.holds(event)) {
    return {};
  }
  finishBirth(task);
  if (task.notification() == nullptr) {
    task.moveTo<phase::AtEvent>();
  }
  StoppedTask stop(task, event);
  if (const std::optional<ParkReason> reason = reasonToStandStill(task)) {
    std::move(stop).park(*reason);
    return {};
  }
  task.state().stops += event.isRepeated ? 0 : 1;
  if (isCallStop(stop)) {
    return onCall(std::move(stop));
  }
  if (event.kind == WaitEvent::Kind::Fork) {
    return onFork(std::move(stop));
  }
  tree_.gate.leave(task);  // it is outside any call
  return event.kind == WaitEvent::Kind::Signal ? onSignal(std::move(stop))
                                               : onInterrupt(std::move(stop));
}

Handled PtraceBackend::onCall(StoppedTask stop) {
  Task& task = stop.task();
  const bool isNew = stop.event().kind == WaitEvent::Kind::Call;
  Handled handled = handleCallStop(std::move(stop));
  const auto* entry = handled.report ? std::get_if<stop::CallEntry>(&*handled.report) : nullptr;
  if (isNew && handled.stop) {
    tree_.counts.noteCallStop(task.call(), entry != nullptr, stage_ == Stage::Launching);
  }
  if (entry != nullptr && recorder_) {
    recorder_->onEntry(task);
  }
  if (entry != nullptr && (isQuitting() || task.isGone() ||
                           (stage_ == Stage::Launching && entry->call->id != Sys::execve))) {
    handled.report.reset();
  }
  // We have woken it ourselves, to let it go, and its call will go on.
  const auto* exit = handled.report ? std::get_if<stop::CallExit>(&*handled.report) : nullptr;
  if (exit != nullptr && isQuitting() && exit->result == -EINTR) {
    handled.report.reset();
  }
  return handled;
}

Handled PtraceBackend::onFork(StoppedTask stop) {
  Task& parent = stop.task();
  Task* child = nursery_.claim(parent);
  if (child != nullptr && parent.group().memory.history) {
    inheritHistory(parent, *child);
  }
  if (child != nullptr && recorder_) {
    Recorder::onFork(parent, *child);
  }
  if (child == nullptr || child->pid() == parent.pid()) {
    return {std::move(stop)};
  }
  return {std::move(stop), stop::Fork{&child->tracee(), parent.pid()}};
}

Handled PtraceBackend::onSignal(StoppedTask stop) {
  Task& task = stop.task();
  task.become(phase::AtSignal{stop.event().signal});
  const std::optional<Signal> signal = readSignal(task);
  if (!signal || stage_ == Stage::Launching) {
    return {std::move(stop)};
  }
  return {std::move(stop), stop::SignalDelivery{&task.tracee(), *signal}};
}

Handled PtraceBackend::onInterrupt(StoppedTask stop) {
  Task& task = stop.task();
  task.state().awaitsInterrupt = false;
  if (leadToForcedExit(task)) {
    return {std::move(stop)};
  }
  if (tree_.isAttached && task.state().stops == 1) {
    noteWaitAtAttach(task);
  }
  last_call::atEventStop(task);
  const bool isJobControl = stop.event().signal != SIGTRAP;
  if (isJobControl) {
    resumption::afterJobControlStop(task);
  } else {
    resumption::afterNeedlessWakeUp(task);
  }

  if (isQuitting() && !task.state().restart.isTransferring()) {
    std::move(stop).detach();
    tree_.tasks.remove(task);
    return {};
  }
  if (isJobControl) {
    std::move(stop).listen();
    return {};
  }
  return {std::move(stop)};
}

Handled PtraceBackend::onExec(Task& leader, const WaitEvent& event) {
  const int formerTid = tree_.kernel->eventMessage(event.tid).value_or(0);
  Task* task = tree_.tasks.find(formerTid);
  if (task == nullptr) {
    task = &leader;  // it has been killed since
  }
  tree_.tasks.finishExec(*task);
  if (recorder_) {
    Recorder::onExec(*task);
  }
  stage_ = std::max(stage_, Stage::Supervising);
  killIfOfUnknownAbi(*task);
  return {StoppedTask(*task, event), stop::Exec{&task->tracee(), formerTid}};
}

Handled PtraceBackend::onExiting(Task& task, const WaitEvent& event) {
  tree_.gate.leave(task);
  tree_.parking.forget(task.tid());
  concludeKilledCall(task);
  task.become(phase::AtEnd{});
  Handled handled{StoppedTask(task, event)};
  if (std::optional<Release> release = findReleaseByEnd(task)) {
    handled.report = stop::MemoryRelease{&task.tracee(), std::move(*release)};
  }
  if (isLastThreadOfInit(task)) {
    const int status = tree_.kernel->eventMessage(task.tid()).value_or(0);
    const ProcessEnd how = WIFSIGNALED(status)
                               ? ProcessEnd{0, WTERMSIG(status), WCOREDUMP(status) != 0}
                               : ProcessEnd{WEXITSTATUS(status)};
    nextReport_ = stop::End{&task.tracee(), how, true, true};
  }
  return handled;
}

Handled PtraceBackend::onEnd(const WaitEvent& event) {
  if (tree_.gate.holdsId(event.tid)) {
    return {};  // it stays a zombie, and is reported again
  }
  Task* task = tree_.tasks.find(event.tid);
  if (task == nullptr) {
    tree_.parking.forget(event.tid);
    tree_.kernel->reap(event.tid);
    return {};
  }
  // A leader's end is reported last. We may have attached to a process whose leader had left.
  const bool isLeader = task->tid() == task->pid();
  for (Task* thread : task->group().threads) {
    if (thread == task || isLeader) {
      thread->become(phase::Ended{});
    }
  }
  const std::size_t threads = task->group().threads.size();
  if (!isLeader && (threads > 1 || isQuitting())) {
    return {StoppedTask(*task, event), stop::ThreadEnd{task->tid()}};
  }
  stop::End end{&task->tracee(), event.how, task->pid() == commandPid_,
                tree_.tasks.size() == threads};
  end.how.wasLeftBehind = ending_.hasKilled() && event.how.signal == SIGKILL;
  end.isHeldBack = end.isCommand && !end.isLast && ending_.begin(task->pid(), event.how);
  return {StoppedTask(*task, event), end};
}

void PtraceBackend::onQuit(const WaitEvent& event) {
  if (isQuitting()) {
    return;
  }
  stage_ = Stage::Quitting;
  if (!tree_.isAttached) {
    killTree();  // before the supervisors clear up after it
    tree_.notices.push_back({commandPid_, Action::Kill,
                             fmt::format("the monitor got {} from process {}, and takes the "
                                         "program with it",
                                         signalName(event.signal), event.tid)});
    return;
  }
  for (Task* task : tree_.tasks.all()) {
    if (task->schedulerState() == 'Z') {
      task->become(phase::Exiting{});
    }
    tree_.parking.endDelay(task->tid());
    task->interrupt();
  }
}

void PtraceBackend::onTimeout() {
  tree_.gate.dismissSleepers();
  nursery_.dropOrphans();
  endInterruptedDelays(tree_);
  if (tree_.nextWaitDeadline && *tree_.nextWaitDeadline <= tree_.kernel->now()) {
    tree_.nextWaitDeadline.reset();
    for (Task* task : tree_.tasks.all()) {
      resumption::enforceDeadline(*task);
    }
  }
}

void PtraceBackend::resume() {
  if (!current_ || nextReport_) {
    return;
  }
  Task& task = current_->task();
  if (const Deadline time =
          task.call() != nullptr ? std::exchange(task.call()->delayedUntil, {}) : Deadline{}) {
    forsakeCall(task);
    std::move(*current_).park(until::TimeComes{*time});
    current_.reset();
    return;
  }
  if (std::optional<Release> release = isQuitting() ? std::nullopt : findReleaseByCall(task)) {
    nextReport_ = stop::MemoryRelease{&task.tracee(), std::move(*release)};
    return;
  }
  StoppedTask stop = std::move(*current_);
  current_.reset();
  conclude(std::move(stop));
}

void PtraceBackend::conclude(StoppedTask stop) {
  Task& task = stop.task();
  if (task.is<phase::Ended>()) {
    std::move(stop).abandon();
    reap(task);
    return;
  }
  if (task.is<phase::AtEnd>() && isLastThreadOfInit(task)) {
    std::move(stop).detach();
    stage_ = Stage::Quitting;
    return;
  }
  if (task.is<phase::AtEntry>()) {
    concludeEntry(task);
  } else if (task.is<phase::AtExit>()) {
    concludeExit(task);
  } else if (task.is<phase::AtSignal>()) {
    concludeSignal(task);
  }
  task.state().awaitsInterrupt |= isQuitting() && !task.state().restart.isTransferring();
  if (recorder_) {
    recorder_->beforeResume(task);
  }
  if (isReadyToResume(task)) {
    std::move(stop).resume();
  } else {
    std::move(stop).abandon();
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
    tree_.kernel->reap(tid);
  }
}

Tracee* PtraceBackend::anyThread(int pid) {
  const Task* leader = tree_.tasks.find(pid);
  // The newest, since a leader that has left has no memory or files to look at.
  return leader == nullptr ? nullptr : &leader->group().threads.back()->tracee();
}

Tracee* PtraceBackend::findThread(int tid) {
  const Task* task = tree_.tasks.find(tid);
  return task != nullptr && !task->isGone() ? &task->tracee() : nullptr;
}

bool PtraceBackend::isBeingEnded() const {
  if (isQuitting() || LinuxKernel::isToldToQuit() || ending_.nextStep()) {
    return true;
  }
  const Task* command = tree_.tasks.find(commandPid_);
  if (command == nullptr) {
    return false;
  }
  if (const auto end = tree_.kernel->peekEnd(commandPid_)) {
    return end->how.signal != 0;
  }
  return std::ranges::any_of(command->group().threads,
                             [](const Task* thread) { return awaitsEndingSignal(*thread); });
}

void PtraceBackend::finishTransfers() {
  if (isQuitting()) {
    stage_ = Stage::FinishingTransfers;
  }
  while (!std::holds_alternative<stop::Finished>(wait({}))) {
    resume();
  }
}

}  // namespace chaperone
