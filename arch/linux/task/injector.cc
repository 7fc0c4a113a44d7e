#include "arch/linux/task/injector.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/seccomp/bpf_interpreter.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

std::string cannotMake(Sys call, std::string_view cause) {
  return fmt::format("cannot make the call {} in this process: {}", callInfo(call).name, cause);
}

// ppoll(2) and its kin keep their own mask until the handler has been entered. PTRACE_GETSIGMASK
// shows the one to come back, and PTRACE_SETSIGMASK would lose the other.
bool hasTemporaryMask(const Task& task) {
  const std::optional<std::uint64_t> lasting = task.kernel().signalMask(task.tid());
  return lasting && numberAt(fieldOf(task.procFile("status"), "SigBlk"), 0, 16) != lasting;
}

bool hasUnknownFilter(const Task& task) {
  return task.tree().isAttached && statusNumber(task.tid(), "Seccomp").value_or(1) != 0 &&
         statusNumber(task.tid(), "Seccomp_filters").value_or(1) !=
             statusNumber(::getpid(), "Seccomp_filters").value_or(0);
}

}  // namespace

std::string_view describe(InjectionFailure failure) {
  constexpr std::array<std::string_view, 3> kCauses{
      "the thread has died", "its ABI lacks the call, or cannot express an argument",
      "its own seccomp filter forbids it"};
  return kCauses.at(static_cast<std::size_t>(failure));
}

ArgumentError injectionError(Sys call, InjectionFailure failure) {
  if (failure == InjectionFailure::ThreadDied) {
    return {ESRCH, ArgumentError::Blame::Program, std::string(describe(failure))};
  }
  return {EPERM, ArgumentError::Blame::Monitor, cannotMake(call, describe(failure))};
}

std::optional<std::int64_t> InjectedCall::result() const {
  const auto* value = std::get_if<std::int64_t>(&outcome_);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

std::int64_t InjectedCall::resultOrThrow() const {
  if (const std::optional<std::int64_t> value = result()) {
    return *value;
  }
  throw injectionError(id_, std::get<InjectionFailure>(outcome_));
}

Injector::Injector(Task& task)
    : task_(&task), abi_(task.currentCall().original.abi), isAtEntry_(task.is<phase::AtEntry>()) {
  traceNotifiedCall(task);
  saved_ = task.registers();
  // Only a kill takes a thread out of its stop. By the time we ask again, it may be in the next.
  if (!saved_) {
    task.moveTo<phase::Lost>();
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): the thread must not run on with our registers.
Injector::~Injector() {
  if (!hasMoved_ || !saved_ || task_->isGone()) {
    return;
  }
  if (!isAtEntry_) {
    task_->setRegisters(*saved_);
    task_->kernel().setSignalMask(task_->tid(), savedMask_);
    task_->call()->atExit.set<at_exit::RestoreFirstArgument>();
    // The kernel restarts a call only on its way through signal delivery, and another thread may
    // have taken the signal meanwhile.
    task_->state().awaitsInterrupt |= isRestartCode(saved_->result());
    return;
  }
  const bool wasAtFilter = !task_->call()->enteredBeforeFilter();
  if (enter(*saved_, saved_->callNumber()) && (!wasAtFilter || runTo(CallStop::Kind::Seccomp))) {
    task_->setRegisters(*saved_);
    task_->kernel().setSignalMask(task_->tid(), savedMask_);
  }
}

bool Injector::isAllowed(const Registers& registers, const SpelledCall& call) const {
  seccomp_data data{.nr = call.raw.number,
                    .arch = abi_->auditArch,
                    .instruction_pointer = toNumber(registers.instructionPointer())};
  std::ranges::copy(call.registers(), std::begin(data.args));
  if (!ownFiltersAllow(*task_, data)) {
    return false;
  }
  // Our first call takes the place of the thread's own, whose first argument they may still see.
  data.args[0] = registers.arguments(*abi_)[0];
  return !instructionSet().forgetsCalls || !isAtEntry_ || hasMoved_ ||
         ownFiltersAllow(*task_, data);
}

std::optional<InjectionFailure> Injector::objectionTo(Sys id, const ArgValues& args) const {
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);
  if (!call) {
    return InjectionFailure::NotInAbi;
  }
  if (saved_ && !isAllowed(*saved_, *call)) {
    return InjectionFailure::OwnFilterObjects;
  }
  return std::nullopt;
}

InjectedCall Injector::call(Sys id, const ArgValues& args) {
  if (!saved_ || task_->isGone()) {
    return {id, InjectionFailure::ThreadDied};
  }
  if (const std::optional<InjectionFailure> objection = objectionTo(id, args)) {
    return {id, *objection};
  }
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);

  noteCall(*task_, id);
  Registers registers = *saved_;
  registers.setArguments(*abi_, call->registers());
  const bool isFirst = !hasMoved_;
  takeControl();
  if (isFirst && isAtEntry_) {
    markForTrace(*task_, call->raw.number, registers);
    registers.setCallNumber(call->raw.number);
    task_->setRegisters(registers);
  } else if (!enter(registers, call->raw.number)) {
    return {id, InjectionFailure::ThreadDied};
  }
  const std::optional<CallStop> exit = runTo(CallStop::Kind::Exit);
  if (!exit) {
    return {id, InjectionFailure::ThreadDied};
  }
  return {id, exit->result};
}

// The destructor does the rest.
void Injector::reenter() {
  task_->moveTo<phase::AtEntry>();
  isAtEntry_ = true;
  if (saved_) {
    saved_->setResult(-ENOSYS);
    takeControl();
  }
}

// No handler may run while the registers are ours.
void Injector::takeControl() {
  if (!std::exchange(hasMoved_, true)) {
    savedMask_ = task_->kernel().signalMask(task_->tid()).value_or(0);
    task_->kernel().setSignalMask(task_->tid(), ~std::uint64_t{0});
  }
}

bool Injector::enter(Registers registers, int number) {
  markForTrace(*task_, number, registers);
  const Address place = registers.instructionPointer();
  registers.rewind(number);
  task_->setRegisters(registers);
  const std::optional<CallStop> entry = runTo(CallStop::Kind::Entry);
  // Another thread could have rewritten the instruction. If the program's own filters saw anything
  // but what we showed them, they could give the call a result of their choice.
  if (entry &&
      (entry->abi != abi_ || entry->number != number || entry->instructionPointer != place ||
       entry->registers != registers.arguments(*abi_))) {
    loseThread(*task_, std::nullopt);
  }
  return !task_->isGone();
}

std::optional<CallStop> Injector::runTo(CallStop::Kind kind) {
  const int tid = task_->tid();
  for (int signal = 0;;) {
    task_->kernel().resume(tid, RunUntil::AnyCallStop, std::exchange(signal, 0));
    const std::optional<WaitEvent> event = task_->tree().waiter.nextFor(tid);
    if (!event || event->endsThread()) {
      loseThread(*task_, event);
      return std::nullopt;
    }
    ++task_->state().stops;
    task_->tree().counts.noteOwnStop();
    if (event->kind == WaitEvent::Kind::Interrupt) {
      task_->state().awaitsInterrupt = true;  // a job-control stop is taken up again afterwards
    } else if (event->signal == SIGSTOP) {
      signal = SIGSTOP;
    } else {
      const std::optional<CallStop> stop = task_->callStop();
      if (stop && stop->kind == kind) {
        return stop;
      }
      if (stop && stop->kind == CallStop::Kind::Seccomp) {
        continue;
      }
      // A kill may have taken it on to its next stop, which is then for the main loop.
      if (!stop || (event->kind == WaitEvent::Kind::Call && stop->kind == CallStop::Kind::None)) {
        task_->moveTo<phase::Lost>();
        return std::nullopt;
      }
      break;
    }
  }
  loseThread(*task_, std::nullopt);
  return std::nullopt;
}

void requireInjectable(Task& task, Sys call) {
  traceNotifiedCall(task);
  const std::optional<Registers> registers = task.registers();
  if (!registers) {
    return;  // it has died, which the Injector reports
  }
  if (task.call() == nullptr) {
    refuseToInject(call, "its exec has succeeded, and the old program is gone");
  }
  if (static_cast<std::int64_t>(toNumber(registers->instructionPointer())) < 0) {
    refuseToInject(call, "the kernel is emulating its current call");
  }
  const bool wasInterrupted = isRestartCode(registers->result()) || registers->result() == -EINTR;
  if (!task.is<phase::AtEntry>() && wasInterrupted && hasTemporaryMask(task)) {
    refuseToInject(call, "it is about to handle a signal that it had unblocked for one call");
  }
  if (hasUnknownFilter(task)) {
    refuseToInject(call, "it had a seccomp filter before the attach");
  }
}

void refuseToInject(Sys call, std::string_view cause) {
  throw ArgumentError(ENOSYS, ArgumentError::Blame::Monitor, cannotMake(call, cause));
}

void loseThread(Task& task, const std::optional<WaitEvent>& instead) {
  // A thread that has died needs no more, and its process may live on through an exec.
  if (instead && instead->endsThread()) {
    task.tree().waiter.push(*instead);
  } else if (!task.isDying()) {
    task.sendSignal(SIGKILL);
    task.tree().notices.push_back(
        {task.pid(), Action::Kill, "the process upset a call that the monitor had to make in it"});
  }
  task.moveTo<phase::Lost>();
}

bool ownFiltersAllow(const Task& task, const seccomp_data& call) {
  return std::ranges::all_of(task.group().coverage.ownFilters, [&](const auto& filter) {
    const std::uint32_t action =
        filter->empty() ? SECCOMP_RET_ALLOW : runFilter(*filter, call) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  });
}

}  // namespace chaperone
