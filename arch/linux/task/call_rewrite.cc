#include "arch/linux/task/call_rewrite.h"

#include <fmt/format.h>

#include <cerrno>

#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/tree.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

ArgumentError inexpressible(const SpelledCall& call) {
  return {EOVERFLOW, ArgumentError::Blame::Monitor,
          fmt::format("the {} ABI cannot express the rewritten {}", call.abi->name,
                      callInfo(call.raw.id).name)};
}

void stageBlock(Task& task, SpelledCall& call) {
  const std::size_t wordSize = call.abi->wordSize;
  const Slot slot = stage(task, call.row->blockWords * wordSize);
  for (std::size_t i = 0; i < call.row->blockWords; ++i) {
    storeInteger(slot.bytes, i * wordSize, wordSize, call.words.at(kMaxArgs + i));
  }
  call.words.at(static_cast<std::size_t>(call.row->blockRegister)) = toNumber(slot.address);
}

SpelledCall respell(Task& task, const SpelledCall& original, const RawCall& call) {
  if (call.id != original.raw.id) {
    if (const auto other = SpelledCall::encode(*original.abi, call.id, call.args)) {
      return *other;
    }
    throw inexpressible(original);
  }
  SpelledCall changed = original;
  for (std::size_t i = 0; i < kMaxArgs; ++i) {
    if (call.args.at(i) == original.raw.args.at(i)) {
      continue;
    }
    if (original.row == nullptr) {
      changed.words.at(i) = static_cast<std::uint64_t>(call.args.at(i));
    } else if (!encodeArgument(*original.abi, *original.row, i, call.args.at(i), changed.words)) {
      throw inexpressible(original);
    }
  }
  // Arguments in memory are no safer from other threads than a string is.
  if (original.hasBlock() && (task.tree().confining || changed.words != original.words)) {
    stageBlock(task, changed);
  }
  return changed;
}

}  // namespace

void rewriteCall(Task& task, const RawCall& call) {
  KernelCall& current = task.currentCall();
  const SpelledCall& original = current.original;
  if (call.id == original.raw.id && call.args == original.raw.args && !original.hasBlock()) {
    return;
  }
  const SpelledCall changed = respell(task, original, call);
  if (changed.registers() == original.registers() && changed.raw.number == original.raw.number) {
    return;
  }
  traceNotifiedCall(task);
  task.changeRegisters([&](Registers& registers) {
    registers.setCallNumber(changed.raw.number);
    registers.setArguments(*changed.abi, changed.registers());
  });
  current.atExit.set<at_exit::RestoreRegisters>();
  current.atExit.set<at_exit::RestoreFirstArgument>(changed.words[0] != original.words[0]);
}

void skipCall(Task& task, std::int64_t result) {
  KernelCall& current = task.currentCall();
  current.answer = result;
  current.atExit.remove<at_exit::CatchUntracedChild>();
  current.atExit.remove<at_exit::FreeSlot>();
  if (task.notification() != nullptr) {
    return;
  }
  task.changeRegisters([&](Registers& registers) {
    registers.setCallNumber(-1);
    registers.setResult(result);
  });
}

void restoreCall(Task& task, std::optional<std::int64_t> result) {
  const KernelCall& current = task.currentCall();
  if (!result) {
    result = current.answer;  // a filter may have overwritten it
  }
  if (!result && !current.hasChangedRegisters()) {
    return;
  }
  task.changeRegisters([&](Registers& registers) {
    if (current.hasChangedRegisters()) {
      registers.setCallNumber(current.original.raw.number);
      registers.restoreArguments(*current.original.abi, current.original.registers());
    }
    if (result) {
      registers.setResult(*result);
    }
  });
}

}  // namespace chaperone
