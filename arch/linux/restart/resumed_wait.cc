#include "arch/linux/restart/resumed_wait.h"

#include <algorithm>
#include <array>

#include "arch/linux/restart/last_call.h"

namespace chaperone {
namespace {

constexpr std::int64_t kRestartBlock = -516;  // ERESTART_RESTARTBLOCK
constexpr std::array kResumable{Sys::poll, Sys::nanosleep, Sys::clock_nanosleep, Sys::futex};

}  // namespace

void noteWaitAtExit(Task& task, std::int64_t result) {
  const SpelledCall& call = task.currentCall().original;
  if (result == kRestartBlock && call.row != nullptr && call.raw.id != Sys::restart_syscall) {
    task.state().restart.interruptedWait = {call.raw.number, call.registers()};
  }
}

void noteWaitAtAttach(Task& task) {
  const std::optional<Registers> registers = last_call::load(task);
  const std::optional<CallStop> stop = task.callStop();
  if (registers && stop && stop->abi != nullptr && registers->callNumber() >= 0) {
    task.state().restart.interruptedWait = {registers->callNumber(),
                                            registers->arguments(*stop->abi)};
  }
}

std::optional<RawCall> findResumedWait(Task& task) {
  const std::optional<InterruptedWait>& wait = task.state().restart.interruptedWait;
  const KernelCall* restart = task.call();
  if (!wait || restart == nullptr || restart->original.registers() != wait->arguments) {
    return std::nullopt;
  }
  const AbiTable& abi = *restart->original.abi;
  const AbiCall* row = findAbiCall(abi, wait->number, wait->arguments[0]);
  if (row == nullptr || std::ranges::count(kResumable, row->id) == 0) {
    return std::nullopt;
  }
  return SpelledCall::decode(task.tracee(), abi, wait->number, wait->arguments).raw;
}

}  // namespace chaperone
