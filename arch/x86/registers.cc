#include "arch/linux/abi/registers.h"

#include <sys/ptrace.h>
#include <sys/reg.h>

#include "arch/linux/abi/call_stop.h"

namespace chaperone {
namespace {

// A 64-bit tracer sees the 64-bit layout, whatever the tracee runs.
constexpr std::array<std::size_t, kMaxArgs> kArguments64{RDI, RSI, RDX, R10, R8, R9};
constexpr std::array<std::size_t, kMaxArgs> kArguments32{RBX, RCX, RDX, RSI, RDI, RBP};

// `syscall` and `int 0x80`. After `sysenter`, the kernel points the thread behind an `int 0x80`.
constexpr std::uint64_t kCallInstructionSize = 2;
constexpr std::uint64_t kRedZone = 128;

// In the order of each psABI's DWARF numbers.
constexpr std::array<std::size_t, 17> kDwarf64{RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8,
                                               R9,  R10, R11, R12, R13, R14, R15, RIP};
constexpr std::array<std::size_t, 9> kDwarf32{RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, RIP};
constexpr std::uint64_t kCodeSegment32 = 0x23;

const std::array<std::size_t, kMaxArgs>& argumentRegisters(const AbiTable& abi) {
  return abi.wordSize == 4 ? kArguments32 : kArguments64;
}

}  // namespace

std::optional<Registers> Registers::load(int tid) {
  Registers registers;
  if (::ptrace(PTRACE_GETREGS, tid, nullptr, registers.words_.data()) != 0) {
    return std::nullopt;
  }
  return registers;
}

void Registers::store(int tid) const { ::ptrace(PTRACE_SETREGS, tid, nullptr, words_.data()); }

int Registers::callNumber() const { return static_cast<int>(words_[ORIG_RAX]); }

void Registers::setCallNumber(int number) {
  words_[ORIG_RAX] = static_cast<std::uint64_t>(std::int64_t{number});
}

ArgRegisters Registers::arguments(const AbiTable& abi) const {
  ArgRegisters values{};
  for (std::size_t i = 0; i < kMaxArgs; ++i) {
    values[i] = words_[argumentRegisters(abi)[i]];
  }
  return values;
}

void Registers::setArguments(const AbiTable& abi, const ArgRegisters& values) {
  for (std::size_t i = 0; i < kMaxArgs; ++i) {
    words_[argumentRegisters(abi)[i]] = values[i];
  }
}

void Registers::restoreArguments(const AbiTable& abi, const ArgRegisters& values) {
  setArguments(abi, values);
}

std::int64_t Registers::result() const { return static_cast<std::int64_t>(words_[RAX]); }

void Registers::setResult(std::int64_t value) { words_[RAX] = static_cast<std::uint64_t>(value); }

void Registers::rewind(int number) {
  words_[RIP] -= kCallInstructionSize;
  setResult(number);
  setCallNumber(-1);
}

void Registers::rewindFrom(Address behind, int number) {
  words_[RIP] = toNumber(behind);
  rewind(number);
}

void Registers::restartAtSignal() { setResult(kRestartUnlessHandled); }

void Registers::recallCall(int /*tid*/, std::optional<std::uint64_t> /*firstArgument*/) {}

Address Registers::instructionPointer() const { return Address{words_[RIP]}; }

Address Registers::stackPointer() const { return Address{words_[RSP]}; }

void Registers::setStackPointer(Address value) { words_[RSP] = toNumber(value); }

ThreadRegisters Registers::view() const {
  const bool isNarrow = words_[CS] == kCodeSegment32;
  ThreadRegisters view{.programCounter = words_[RIP],
                       .wordSize = isNarrow ? 4U : 8U,
                       .redZone = isNarrow ? 0 : std::uint32_t{kRedZone}};
  using Order = std::span<const std::size_t>;
  for (const std::size_t index : isNarrow ? Order(kDwarf32) : Order(kDwarf64)) {
    view.stackPointer = index == RSP ? view.values.size() : view.stackPointer;
    view.values.push_back(isNarrow ? static_cast<std::uint32_t>(words_[index]) : words_[index]);
  }
  return view;
}

Address Registers::freeStack() const { return Address{words_[RSP] - kRedZone}; }

}  // namespace chaperone
