#include "arch/linux/abi/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include <algorithm>
#include <csignal>

#include "arch/linux/abi/call_stop.h"

namespace chaperone {
namespace {

// The words of NT_PRSTATUS, whose first 32 are also the DWARF numbers.
constexpr std::size_t kX0 = 0;
constexpr std::size_t kX8 = 8;
constexpr std::size_t kSp = 31;
constexpr std::size_t kPc = 32;
constexpr std::size_t kKernelWords = 34;

// Our own words. x0 holds the first argument until the result replaces it.
constexpr std::size_t kFirstArgument = 34;
constexpr std::size_t kCallNumber = 35;
constexpr std::size_t kCallNumberIsNew = 36;

constexpr std::uint64_t kInstructionSize = 4;
constexpr std::uint32_t kSvc = 0xd400'0001;
constexpr std::uint32_t kSvcMask = 0xffe0'001f;  // the kernel ignores the immediate

// False also if the set has another size, as it has for an AArch32 thread.
bool transfer(__ptrace_request request, int tid, long set, void* data, std::size_t size) {
  iovec vector{data, size};
  return ::ptrace(request, tid, set, &vector) == 0 && vector.iov_len == size;
}

bool loadGeneral(int tid, std::uint64_t* words) {
  return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, words, kKernelWords * sizeof *words);
}

bool followsCallInstruction(int tid, std::uint64_t address) {
  // An aligned word never reaches into another page.
  const std::uint64_t before = address - kInstructionSize;
  const auto word =
      static_cast<std::uint64_t>(::ptrace(PTRACE_PEEKTEXT, tid, before & ~std::uint64_t{7}, 0L));
  return ((word >> (8 * (before & 4))) & kSvcMask) == kSvc;
}

// No register set has the kernel's own copy, and setting the call number would overwrite it on some
// kernels. PTRACE_GET_SYSCALL_INFO shows it at any stop whose siginfo says "seccomp".
std::optional<std::uint64_t> findFirstArgument(int tid, std::optional<CallStop> (*readStop)(int)) {
  siginfo_t real{};
  if (::ptrace(PTRACE_GETSIGINFO, tid, nullptr, &real) != 0) {
    return std::nullopt;
  }
  siginfo_t borrowed{};
  borrowed.si_signo = SIGTRAP;
  borrowed.si_code = SIGTRAP | (PTRACE_EVENT_SECCOMP << 8);
  ::ptrace(PTRACE_SETSIGINFO, tid, nullptr, &borrowed);
  const std::optional<CallStop> stop = readStop(tid);
  ::ptrace(PTRACE_SETSIGINFO, tid, nullptr, &real);
  return stop && stop->kind == CallStop::Kind::Seccomp ? std::optional(stop->registers[0])
                                                       : std::nullopt;
}

}  // namespace

std::optional<Registers> Registers::load(int tid) {
  Registers registers;
  int number = -1;
  if (!loadGeneral(tid, registers.words_.data()) ||
      !transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number)) {
    return std::nullopt;
  }
  registers.words_[kFirstArgument] = registers.words_[kX0];
  registers.words_[kCallNumber] = static_cast<std::uint64_t>(number);
  return registers;
}

void Registers::store(int tid) const {
  // At a PTRACE_SYSCALL stop, x7 reads as the stop's direction. That must not reach another stop.
  std::array<std::uint64_t, kKernelWords> words{};
  if (!loadGeneral(tid, words.data())) {
    return;
  }
  std::copy_n(words_.begin(), kMaxArgs, words.begin());
  for (const std::size_t index : {kX8, kSp, kPc}) {
    words.at(index) = words_.at(index);
  }
  // The kernel has copied the number from x8 by the time of a stop.
  if (int number = callNumber(); words_[kCallNumberIsNew] != 0) {
    transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
  }
  transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, words.data(), sizeof words);
}

int Registers::callNumber() const { return static_cast<int>(words_[kCallNumber]); }

void Registers::setCallNumber(int number) {
  words_[kCallNumber] = static_cast<std::uint64_t>(number);
  words_[kCallNumberIsNew] = 1;
}

ArgRegisters Registers::arguments(const AbiTable& /*abi*/) const {
  ArgRegisters values{};
  std::copy_n(words_.begin(), kMaxArgs, values.begin());
  values[0] = words_[kFirstArgument];
  return values;
}

void Registers::setArguments(const AbiTable& abi, const ArgRegisters& values) {
  restoreArguments(abi, values);
  words_[kX0] = values[0];
}

void Registers::restoreArguments(const AbiTable& /*abi*/, const ArgRegisters& values) {
  std::copy(values.begin() + 1, values.end(), words_.begin() + 1);
  words_[kFirstArgument] = values[0];
}

std::int64_t Registers::result() const { return static_cast<std::int64_t>(words_[kX0]); }

void Registers::setResult(std::int64_t value) { words_[kX0] = static_cast<std::uint64_t>(value); }

void Registers::rewind(int number) {
  words_[kPc] -= kInstructionSize;
  words_[kX0] = words_[kFirstArgument];
  if (static_cast<int>(words_[kX8]) != number) {
    words_[kX8] = static_cast<std::uint64_t>(number);
  }
  setCallNumber(-1);
}

void Registers::rewindFrom(Address behind, int number) {
  words_[kPc] = toNumber(behind);
  rewind(number);
}

// The kernel has made its own choice before the stop, so a restart code would come too late.
void Registers::restartAtSignal() { rewind(callNumber()); }

void Registers::recallCall(int tid, std::optional<std::uint64_t> firstArgument) {
  const auto number = static_cast<int>(words_[kX8]);
  if (callNumber() >= 0 || number < 0 || !followsCallInstruction(tid, words_[kPc])) {
    return;
  }
  if (const auto first = firstArgument ? firstArgument : findFirstArgument(tid, CallStop::read)) {
    words_[kFirstArgument] = *first;
    words_[kCallNumber] = static_cast<std::uint64_t>(number);
  }
}

Address Registers::instructionPointer() const { return Address{words_[kPc]}; }

Address Registers::stackPointer() const { return Address{words_[kSp]}; }

void Registers::setStackPointer(Address value) { words_[kSp] = toNumber(value); }

ThreadRegisters Registers::view() const {
  return {.values = {words_.begin(), words_.begin() + kSp + 1},
          .stackPointer = kSp,
          .programCounter = words_[kPc],
          .wordSize = sizeof(std::uint64_t)};
}

Address Registers::freeStack() const { return stackPointer(); }

}  // namespace chaperone
