#include "arch/linux/task/stopped_task.h"

#include <exception>

#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

void leaveStop(Task& task) {
  if (task.isGone()) {
    return;
  }
  if (task.isExiting()) {
    task.become(phase::Exiting{});
  } else if (task.call() != nullptr && task.call()->needsExit()) {
    task.moveTo<phase::InCall>();
  } else {
    task.become(phase::Running{});
  }
}

}  // namespace

StoppedTask::~StoppedTask() {
  if (task_ != nullptr && std::uncaught_exceptions() == 0) {
    std::terminate();
  }
}

void StoppedTask::resume() && {
  Task& task = take();
  const TaskState& state = task.state();
  if (task.isGone()) {
    return;
  }
  if (task.notification() != nullptr) {
    replyToNotifiedCall(task, state.awaitsInterrupt || state.unfiltered);
    return;
  }
  // Any other stop cancels PTRACE_INTERRUPT but leaves the thread woken, which we must mend.
  if (state.awaitsInterrupt) {
    task.interrupt();
  }
  const auto* delivery = task.in<phase::AtSignal>();
  const int signal = delivery != nullptr ? delivery->signal : 0;
  leaveStop(task);
  const bool steps = task.is<phase::InCall>() || state.unfiltered || state.restart.needsSteps() ||
                     task.group().memory.awaitsFixedRegion;
  task.kernel().resume(task.tid(), steps ? RunUntil::AnyCallStop : RunUntil::FilteredCall, signal);
}

void StoppedTask::park(const ParkReason& reason) && {
  Task& task = take();
  Tree& tree = task.tree();
  traceNotifiedCall(task);  // so that it can be paused while it waits
  if (task.isGone()) {
    return;
  }
  if (task.is<phase::AtEntry>()) {
    task.become(phase::Parked{});
  } else {
    task.moveTo<phase::Parked>();
  }
  if (!tree.gate.hasQueue()) {
    tree.gate.restartChecks();
  }
  event_.hasQueued |= std::holds_alternative<until::GateOpens>(reason);
  event_.isRepeated |= event_.hasQueued || std::holds_alternative<until::TimeComes>(reason);
  tree.parking.add(event_, reason);
}

void StoppedTask::listen() && {
  Task& task = take();
  leaveStop(task);
  task.kernel().resume(task.tid(), RunUntil::Continued, 0);
}

void StoppedTask::detach() && {
  Task& task = take();
  leaveStop(task);
  task.kernel().detach(task.tid());
}

void StoppedTask::abandon() && { leaveStop(take()); }

}  // namespace chaperone
