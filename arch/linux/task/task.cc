#include "arch/linux/task/task.h"

#include <utility>

#include "arch/linux/abi/wait_rules.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// Null if the phase has no place for a call.
template <class Holder, class AnyPhase>
Holder* holderIn(AnyPhase& current) {
  return std::visit(
      [](auto& one) -> Holder* {
        if constexpr (requires { one.call; }) {
          return &one.call;
        } else {
          return nullptr;
        }
      },
      current);
}

}  // namespace

Task::Task(Tree& tree, std::shared_ptr<ThreadGroup> group, int tid)
    : tree_(&tree), group_(std::move(group)), tid_(tid), tracee_(tree.makeTracee(*this)) {}

Kernel& Task::kernel() const { return *tree_->kernel; }

KernelCall* Task::call() const {
  const auto* holder = holderIn<const OwnedCall>(phase_);
  return holder != nullptr ? holder->get() : nullptr;
}

KernelCall& Task::currentCall() const {
  KernelCall* current = call();
  if (current == nullptr) {
    throw Error("the thread is not in a call");
  }
  return *current;
}

OwnedCall Task::takeCall() {
  auto* holder = holderIn<OwnedCall>(phase_);
  return holder != nullptr ? std::move(*holder) : nullptr;
}

const Notification* Task::notification() const {
  const auto* entry = std::get_if<phase::AtEntry>(&phase_);
  return entry != nullptr && entry->notification ? &*entry->notification : nullptr;
}

void Task::startProgram() {
  tid_ = pid();
  phase_ = phase::AtProgramStart{};
  state_ = {.unfiltered = state_.unfiltered, .awaitsInterrupt = state_.awaitsInterrupt};
}

std::optional<CallStop> Task::callStop() const {
  return isGone() ? std::nullopt : kernel().callStop(tid_);
}

std::optional<Registers> Task::registers() const {
  if (notification() != nullptr) {
    throw Error("a notified thread has no registers to show");
  }
  return isGone() ? std::nullopt : kernel().registers(tid_);
}

void Task::setRegisters(const Registers& registers) const {
  if (!isGone()) {
    kernel().setRegisters(tid_, registers);
  }
}

std::optional<RawCall> Task::callInRegisters() const {
  const std::optional<CallStop> stop = callStop();
  const std::optional<Registers> current = registers();
  if (!stop || stop->abi == nullptr || !current) {
    return std::nullopt;
  }
  return SpelledCall::decode(*tracee_, *stop->abi, current->callNumber(),
                             current->arguments(*stop->abi))
      .raw;
}

std::string Task::procFile(std::string_view name) const { return kernel().procFile(tid_, name); }

char Task::schedulerState() const { return kernel().stateOf(tid_); }

bool Task::isDying() const { return kernel().isDying(tid_); }

void Task::sendSignal(int signal) const {
  if (!isGone()) {
    kernel().signalThread(pid(), tid_, signal);
  }
}

void Task::interrupt() {
  if (!isGone()) {
    noteSleep();
    state_.awaitsInterrupt = true;
    kernel().interrupt(tid_);
  }
}

void Task::noteSleep() {
  if (state_.restart.resumption || isStopped()) {
    return;
  }
  const std::optional<std::uint64_t> number = numberAt(procFile("syscall"));
  if (number && mayBeUnfinishedWait(static_cast<int>(*number))) {
    if (const std::optional<SleepStart> start = findSleepStart(tid_)) {
      state_.restart.sleep = start;
      state_.restart.stopsAtSleep = state_.stops;
    }
  }
}

}  // namespace chaperone
