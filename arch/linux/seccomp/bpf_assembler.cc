#include "arch/linux/seccomp/bpf_assembler.h"

#include <algorithm>
#include <utility>

namespace chaperone {
namespace {

constexpr std::size_t kBranchRange = 255;

std::size_t position(BpfAssembler::Label label) { return static_cast<std::size_t>(label); }

}  // namespace

BpfAssembler::Label BpfAssembler::answer(std::uint32_t action) {
  const auto [entry, isNew] = known_.try_emplace({BPF_RET | BPF_K, action, Label{}, Label{}});
  if (isNew) {
    entry->second = emit({BPF_RET | BPF_K, 0, 0, action});
  }
  return entry->second;
}

BpfAssembler::Label BpfAssembler::statement(std::uint16_t code, std::uint32_t operand, Label next) {
  const auto [entry, isNew] = known_.try_emplace({code, operand, next, next});
  if (isNew) {
    within(0, next);
    entry->second = emit({code, 0, 0, operand});
  }
  return entry->second;
}

BpfAssembler::Label BpfAssembler::branch(std::uint16_t comparison, std::uint32_t operand,
                                         Label ifTrue, Label ifFalse) {
  if (ifTrue == ifFalse) {
    return ifTrue;
  }
  const auto code = static_cast<std::uint16_t>(BPF_JMP | BPF_K | comparison);
  const auto [entry, isNew] = known_.try_emplace({code, operand, ifTrue, ifFalse});
  if (isNew) {
    // A stand-in for the second target would push the first one further away.
    const Label onTrue = within(kBranchRange - 1, ifTrue);
    const Label onFalse = within(kBranchRange, ifFalse);
    entry->second = emit({code, static_cast<std::uint8_t>(distanceTo(onTrue)),
                          static_cast<std::uint8_t>(distanceTo(onFalse)), operand});
  }
  return entry->second;
}

std::vector<sock_filter> BpfAssembler::finish(Label entry) && {
  within(0, entry);
  std::ranges::reverse(reversed_);
  return std::move(reversed_);
}

BpfAssembler::Label BpfAssembler::emit(sock_filter instruction) {
  const Label label{reversed_.size()};
  reversed_.push_back(instruction);
  nearest_.push_back(label);
  return label;
}

std::size_t BpfAssembler::distanceTo(Label target) const {
  return reversed_.size() - 1 - position(target);
}

BpfAssembler::Label BpfAssembler::within(std::size_t range, Label target) {
  if (distanceTo(nearest_[position(target)]) > range) {
    const sock_filter original = reversed_[position(target)];
    const sock_filter jump{BPF_JMP | BPF_JA, 0, 0, static_cast<std::uint32_t>(distanceTo(target))};
    const Label standIn = emit(BPF_CLASS(original.code) == BPF_RET ? original : jump);
    nearest_[position(target)] = standIn;
  }
  return nearest_[position(target)];
}

}  // namespace chaperone
