#include "arch/linux/injector.h"

#include <sys/ptrace.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "arch/linux/bpf_interpreter.h"
#include "arch/linux/instruction_set.h"
#include "arch/linux/proc_files.h"
#include "arch/linux/task.h"
#include "arch/linux/tree.h"

namespace chaperone {

Injector::Injector(Task& task)
    : task_(&task),
      abi_(task.currentCall().original.abi),
      saved_(task.registers()),
      isAtEntry_(task.currentCall().isAtEntry) {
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

bool Injector::ownFiltersAllow(const Registers& registers, const SpelledCall& call) const {
  seccomp_data data{.nr = call.raw.number,
                    .arch = abi_->auditArch,
                    .instruction_pointer = toNumber(registers.instructionPointer())};
  std::ranges::copy(call.registers(), std::begin(data.args));
  const auto allows = [&](const auto& filter) {
    const std::uint32_t action = runFilter(*filter, data) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  };
  const auto& filters = task_->group().coverage.ownFilters;
  if (!std::ranges::all_of(filters, allows)) {
    return false;
  }
  // Our first call takes the place of the thread's own, whose first argument they may still see.
  data.args[0] = registers.arguments(*abi_)[0];
  return !instructionSet().forgetsCalls || !isAtEntry_ || hasMoved_ ||
         std::ranges::all_of(filters, allows);
}

std::string_view Injector::objectionTo(Sys id, const ArgValues& args) const {
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);
  if (!call) {
    return "its ABI lacks the call, or cannot express an argument";
  }
  return saved_ && !ownFiltersAllow(*saved_, *call) ? "its own seccomp filter forbids it" : "";
}

std::int64_t Injector::call(Sys id, const ArgValues& args) {
  if (!saved_ || task_->state().isGone) {
    return -ESRCH;
  }
  const std::optional<SpelledCall> call = SpelledCall::encode(*abi_, id, args);
  if (!call) {
    return -EFAULT;
  }
  if (!ownFiltersAllow(*saved_, *call)) {
    return -EPERM;
  }

  noteCall(*task_, id);
  Registers registers = *saved_;
  registers.setArguments(*abi_, call->registers());
  const bool isFirst = !std::exchange(hasMoved_, true);
  if (isFirst) {
    // No handler may run while the registers are ours.
    const std::uint64_t everySignal = ~std::uint64_t{0};
    ::ptrace(PTRACE_GETSIGMASK, task_->tid(), sizeof savedMask_, &savedMask_);
    ::ptrace(PTRACE_SETSIGMASK, task_->tid(), sizeof everySignal, &everySignal);
  }
  if (isFirst && isAtEntry_) {
    registers.setCallNumber(call->raw.number);
    task_->setRegisters(registers);
  } else if (!enter(registers, call->raw.number)) {
    return -ESRCH;
  }
  const std::optional<CallStop> exit = runTo(CallStop::Kind::Exit);
  return exit ? exit->result : -ESRCH;
}

bool Injector::enter(Registers registers, int number) {
  registers.rewind(number);
  task_->setRegisters(registers);
  const std::optional<CallStop> entry = runTo(CallStop::Kind::Entry);
  // Another thread could have rewritten the instruction.
  if (entry && (entry->abi != abi_ || entry->number != number ||
                entry->registers != registers.arguments(*abi_))) {
    giveUp();
  }
  return !task_->state().isGone;
}

std::optional<CallStop> Injector::runTo(CallStop::Kind kind) {
  const int tid = task_->tid();
  for (long signal = 0;;) {
    ::ptrace(PTRACE_SYSCALL, tid, nullptr, std::exchange(signal, 0));
    const std::optional<WaitEvent> event = task_->tree().waiter.nextFor(tid);
    if (!event) {
      break;
    }
    ++task_->state().stops;
    if (event->ptraceEvent == PTRACE_EVENT_EXEC || event->ptraceEvent == PTRACE_EVENT_EXIT) {
      // Our thread has been killed, and this stop is for the main loop.
      task_->tree().waiter.push(*event);
      task_->state().isGone = true;
      return std::nullopt;
    }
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
  giveUp();
  return std::nullopt;
}

void Injector::giveUp() {
  // A thread that has died needs no more, and its process may live on through an exec.
  if (!isDying(task_->tid())) {
    task_->sendSignal(SIGKILL);
    task_->tree().notices.push_back(
        {task_->pid(), Action::Kill,
         "the process upset a call that the monitor had to make in it"});
  }
  task_->state().isGone = true;
}

}  // namespace chaperone
