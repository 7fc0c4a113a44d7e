#include "arch/linux/task/kernel_call.h"

#include <fmt/core.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/abi/registers.h"
#include "arch/linux/seccomp/filter_compiler.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"
#include "runtime/backend/program_memory.h"

namespace chaperone {
namespace {

ArgumentError inexpressible(const SpelledCall& call) {
  return {EOVERFLOW, ArgumentError::Blame::Monitor,
          fmt::format("the {} ABI cannot express the rewritten {}", call.abi->name,
                      callInfo(call.raw.id).name)};
}

bool hasBlock(const SpelledCall& call) {
  return call.row != nullptr && call.row->blockRegister != kNoArg;
}

void stageBlock(Task& task, SpelledCall& call) {
  const std::size_t wordSize = call.abi->wordSize;
  const Slot slot = task.stage(call.row->blockWords * wordSize);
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
  if (hasBlock(original) && (task.tree().confining || changed.words != original.words)) {
    stageBlock(task, changed);
  }
  return changed;
}

}  // namespace

std::optional<CallStop> CallStop::read(int tid) {
  __ptrace_syscall_info info{};
  if (::ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0) {
    return std::nullopt;
  }
  CallStop stop{.abi = findAbi(info.arch), .instructionPointer = Address{info.instruction_pointer}};
  if (info.op == PTRACE_SYSCALL_INFO_EXIT) {
    stop.kind = Kind::Exit;
    stop.result = info.exit.rval;
  } else if (info.op != PTRACE_SYSCALL_INFO_NONE) {
    // The seccomp member begins like the entry member.
    stop.kind = info.op == PTRACE_SYSCALL_INFO_ENTRY ? Kind::Entry : Kind::Seccomp;
    stop.number = static_cast<int>(info.seccomp.nr);
    std::ranges::copy(info.seccomp.args, stop.registers.begin());
    stop.isOurFilter = stop.kind == Kind::Entry || info.seccomp.ret_data == kTraceCookie;
  }
  return stop;
}

SpelledCall SpelledCall::decode(Task& task, const AbiTable& abi, int number,
                                const ArgRegisters& registers) {
  SpelledCall call{.abi = &abi, .row = findAbiCall(abi, number, registers[0])};
  std::ranges::copy(registers, call.words.begin());
  if (hasBlock(call)) {
    const auto from = extend(registers.at(static_cast<std::size_t>(call.row->blockRegister)),
                             IntType::ULong, abi.wordSize);
    const std::string block = readBytes(task, Address{static_cast<std::uint64_t>(from)},
                                        std::size_t{call.row->blockWords} * abi.wordSize);
    for (std::size_t i = 0; i < call.row->blockWords; ++i) {
      call.words.at(kMaxArgs + i) = loadInteger(block, i * abi.wordSize, abi.wordSize);
    }
  }
  call.raw = decodeCall(abi, call.row, number, call.words);
  return call;
}

std::optional<SpelledCall> SpelledCall::encode(const AbiTable& abi, Sys id, const ArgValues& args) {
  SpelledCall call{.abi = &abi, .row = findDirectCall(abi, id)};
  if (call.row == nullptr) {
    return std::nullopt;
  }
  for (std::size_t i = 0; i < callInfo(id).args.size(); ++i) {
    if (!encodeArgument(abi, *call.row, i, args.at(i), call.words)) {
      return std::nullopt;
    }
  }
  call.raw = decodeCall(abi, call.row, call.row->number, call.words);
  return call;
}

ArgRegisters SpelledCall::registers() const {
  ArgRegisters values{};
  std::copy_n(words.begin(), kMaxArgs, values.begin());
  return values;
}

void rewriteCall(Task& task, const RawCall& call) {
  KernelCall& current = task.currentCall();
  const SpelledCall& original = current.original;
  if (call.id == original.raw.id && call.args == original.raw.args && !hasBlock(original)) {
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
  current.changedRegisters = true;
  current.displacedFirstArgument = changed.words[0] != original.words[0];
}

void skipCall(Task& task, std::int64_t result) {
  KernelCall& current = task.currentCall();
  current.answer = result;
  current.holdsLookup = false;
  current.expectsChild = false;
  current.slots.clear();
  if (task.state().notification) {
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
  if (!result && !current.changedRegisters) {
    return;
  }
  task.changeRegisters([&](Registers& registers) {
    if (current.changedRegisters) {
      registers.setCallNumber(current.original.raw.number);
      registers.restoreArguments(*current.original.abi, current.original.registers());
    }
    if (result) {
      registers.setResult(*result);
    }
  });
}

}  // namespace chaperone
