#include "arch/linux/task/injector.h"

#include <sys/ptrace.h>

#include <algorithm>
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

// Our thread has been killed, and this stop is for the main loop.
bool isSignOfDeath(const WaitEvent& event) {
  return event.ptraceEvent == PTRACE_EVENT_EXEC || event.ptraceEvent == PTRACE_EVENT_EXIT;
}

}  // namespace

Injector::Injector(Task& task)
    : task_(&task),
      abi_(task.currentCall().original.abi),
      isAtEntry_(task.currentCall().isAtEntry) {
  traceNotifiedCall(task);
  saved_ = task.registers();
  // Only a kill takes a thread out of its stop. By the time we ask again, it may be in the next.
  task.state().isGone |= !saved_;
}

Injector::~Injector() {
  if (!hasMoved_ || !saved_ || task_->state().isGone) {
    return;
  }
  if (!isAtEntry_) {
    task_->setRegisters(*saved_);
    ::ptrace(PTRACE_SETSIGMASK, task_->tid(), sizeof savedMask_, &savedMask_);
    if (std::optional<KernelCall>& call = task_->state().call) {
      call->displacedFirstArgument = true;
    }
    // The kernel restarts a call only on its way through signal delivery, and another thread may
    // have taken the signal meanwhile.
    task_->state().awaitsInterrupt |= isRestartCode(saved_->result());
    return;
  }
  const bool wasAtFilter = !task_->state().call || !task_->state().call->enteredBeforeFilter;
  if (enter(*saved_, saved_->callNumber()) && (!wasAtFilter || runTo(CallStop::Kind::Seccomp))) {
    task_->setRegisters(*saved_);
    ::ptrace(PTRACE_SETSIGMASK, task_->tid(), sizeof savedMask_, &savedMask_);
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

std::string_view Injector::objectionTo(Sys id, const ArgValues& args) const {
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);
  if (!call) {
    return "its ABI lacks the call, or cannot express an argument";
  }
  return saved_ && !isAllowed(*saved_, *call) ? "its own seccomp filter forbids it" : "";
}

std::int64_t Injector::call(Sys id, const ArgValues& args) {
  if (!saved_ || task_->state().isGone) {
    return -ESRCH;
  }
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);
  if (!call) {
    return -EFAULT;
  }
  if (!isAllowed(*saved_, *call)) {
    return -EPERM;
  }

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
    return -ESRCH;
  }
  const std::optional<CallStop> exit = runTo(CallStop::Kind::Exit);
  return exit ? exit->result : -ESRCH;
}

// The destructor does the rest.
void Injector::reenter() {
  KernelCall& call = task_->currentCall();
  call.isAtEntry = true;
  isAtEntry_ = true;
  if (saved_) {
    saved_->setResult(-ENOSYS);
    takeControl();
  }
}

// No handler may run while the registers are ours.
void Injector::takeControl() {
  if (!std::exchange(hasMoved_, true)) {
    const std::uint64_t everySignal = ~std::uint64_t{0};
    ::ptrace(PTRACE_GETSIGMASK, task_->tid(), sizeof savedMask_, &savedMask_);
    ::ptrace(PTRACE_SETSIGMASK, task_->tid(), sizeof everySignal, &everySignal);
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
  return !task_->state().isGone;
}

std::optional<CallStop> Injector::runTo(CallStop::Kind kind) {
  const int tid = task_->tid();
  for (long signal = 0;;) {
    ::ptrace(PTRACE_SYSCALL, tid, nullptr, std::exchange(signal, 0));
    const std::optional<WaitEvent> event = task_->tree().waiter.nextFor(tid);
    if (!event || isSignOfDeath(*event)) {
      loseThread(*task_, event);
      return std::nullopt;
    }
    ++task_->state().stops;
    if (event->ptraceEvent == PTRACE_EVENT_STOP) {
      task_->state().awaitsInterrupt = true;  // a job-control stop is taken up again afterwards
    } else if (event->signal == SIGSTOP) {
      signal = SIGSTOP;
    } else {
      const std::optional<CallStop> stop = CallStop::read(tid);
      if (stop && stop->kind == kind) {
        return stop;
      }
      // With no answer it has just been killed, and the next round sees that.
      if (stop && stop->kind != CallStop::Kind::Seccomp) {
        break;
      }
    }
  }
  loseThread(*task_, std::nullopt);
  return std::nullopt;
}

void loseThread(Task& task, const std::optional<WaitEvent>& instead) {
  // A thread that has died needs no more, and its process may live on through an exec.
  if (instead && isSignOfDeath(*instead)) {
    task.tree().waiter.push(*instead);
  } else if (!isDying(task.tid())) {
    task.sendSignal(SIGKILL);
    task.tree().notices.push_back(
        {task.pid(), Action::Kill, "the process upset a call that the monitor had to make in it"});
  }
  task.state().isGone = true;
}

bool ownFiltersAllow(const Task& task, const seccomp_data& call) {
  return std::ranges::all_of(task.group().coverage.ownFilters, [&](const auto& filter) {
    const std::uint32_t action =
        filter->empty() ? SECCOMP_RET_ALLOW : runFilter(*filter, call) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  });
}

}  // namespace chaperone
