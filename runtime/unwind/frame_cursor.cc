#include "runtime/unwind/frame_cursor.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace chaperone {
namespace {

using Step = Unwinder::Step;

constexpr std::size_t kWindowSize = 8192;
constexpr std::uint64_t kSmallestPage = 4096;

// A frame's registers are not read in the order of their addresses.
constexpr std::uint64_t kWindowLead = 256;

std::uint64_t cut(std::uint64_t value, const ThreadRegisters& registers) {
  return registers.wordSize == sizeof(std::uint32_t) ? static_cast<std::uint32_t>(value) : value;
}

}  // namespace

void FrameCursor::start(ThreadRegisters registers, bool isBehindCall) {
  window_.clear();
  registers_ = std::move(registers);
  isBehindCall_ = isBehindCall;
}

void FrameCursor::moveTo(ThreadRegisters registers, bool isBehindCall) {
  registers_ = std::move(registers);
  registers_.isInCall = false;
  isBehindCall_ = isBehindCall;
}

Step FrameCursor::step() {
  const FrameRule* rule = currentRule();
  return rule != nullptr ? stepBy(*rule) : Step::NoTables;
}

// A call may be its function's last instruction, but no call precedes a handler's way back.
const FrameRule* FrameCursor::currentRule() {
  const std::uint64_t address = registers_.programCounter;
  if (const FrameRule* caller = isBehindCall_ ? modules_->ruleAt(address - 1) : nullptr) {
    return caller;
  }
  const FrameRule* rule = modules_->ruleAt(address);
  return rule != nullptr && (!isBehindCall_ || rule->isSignalFrame) ? rule : nullptr;
}

Step FrameCursor::stepBy(const FrameRule& rule) {
  const std::optional<Location> frameAddress = evaluate(rule.frameAddress, 0);
  if (!frameAddress || !rule.returnColumn || *rule.returnColumn >= registers_.values.size()) {
    return Step::End;
  }
  callerValues_ = registers_.values;
  callerValues_.at(registers_.stackPointer) = frameAddress->number;
  for (const FrameRule::SavedRegister& saved : rule.saved) {
    if (saved.number >= callerValues_.size()) {
      break;
    }
    const std::optional<Location> place = evaluate(saved.place, frameAddress->number);
    if (!place) {
      return Step::End;
    }
    const std::optional<std::uint64_t> value =
        place->isValue ? place->number : wordAt(place->number);
    if (!value) {
      return Step::End;
    }
    callerValues_[saved.number] = *value;
  }
  registers_.values.swap(callerValues_);
  registers_.programCounter = registers_.values[*rule.returnColumn] & registers_.layout.codeBits;
  registers_.isInCall = false;
  isBehindCall_ = !rule.isSignalFrame;
  return rule.isSignalFrame ? Step::Signal : Step::Call;
}

// The few operations that compilers and C libraries use for frames. Each works on one value.
std::optional<FrameCursor::Location> FrameCursor::evaluate(const FrameRule::Expression& expression,
                                                           std::uint64_t frameAddress) {
  const auto fromRegister = [&](std::uint64_t number, std::uint64_t offset) {
    return number < registers_.values.size() ? std::optional(registers_.values[number] + offset)
                                             : std::nullopt;
  };
  std::optional<std::uint64_t> top;
  bool isValue = false;
  for (const Dwarf_Op& operation : expression) {
    if (operation.atom == DW_OP_call_frame_cfa) {
      top = frameAddress;
    } else if (operation.atom >= DW_OP_breg0 && operation.atom <= DW_OP_breg31) {
      top = fromRegister(operation.atom - DW_OP_breg0, operation.number);
    } else if (operation.atom == DW_OP_bregx || operation.atom == DW_OP_regx) {
      isValue = operation.atom == DW_OP_regx;
      top = fromRegister(operation.number, isValue ? 0 : operation.number2);
    } else if (top && operation.atom == DW_OP_plus_uconst) {
      *top += operation.number;
    } else if (top && operation.atom == DW_OP_deref) {
      top = wordAt(cut(*top, registers_));
    } else if (operation.atom == DW_OP_stack_value) {
      isValue = true;
    } else {
      return std::nullopt;
    }
  }
  return top ? std::optional(Location{cut(*top, registers_), isValue}) : std::nullopt;
}

std::optional<std::uint64_t> FrameCursor::wordAt(std::uint64_t address) {
  const std::size_t size = std::min<std::size_t>(registers_.wordSize, sizeof(std::uint64_t));
  const auto isInWindow = [&] {
    return address >= windowStart_ && window_.size() >= size &&
           address - windowStart_ <= window_.size() - size;
  };
  if (!isInWindow()) {
    windowStart_ = address - std::min(address % kSmallestPage, kWindowLead);
    window_.resize(kWindowSize);
    window_.resize(runtime_->readMemory(Address{windowStart_}, window_));
  }
  if (!isInWindow()) {
    return std::nullopt;
  }
  std::uint64_t word = 0;
  std::memcpy(&word, &window_[address - windowStart_], size);
  return word;
}

}  // namespace chaperone
