#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "arch/linux/abi/abi_table.h"
#include "arch/linux/abi/call_codec.h"
#include "chaperone/address.h"
#include "chaperone/inspector.h"

namespace chaperone {

// The general registers of a stopped thread. Each instruction set's folder implements this.
class Registers {
 public:
  // The call that the thread is entering or leaving; -1 if there is none. Setting -1 at an entry
  // skips the call.
  [[nodiscard]] int callNumber() const;
  void setCallNumber(int number);

  [[nodiscard]] ArgRegisters arguments(const AbiTable& abi) const;
  void setArguments(const AbiTable& abi, const ArgRegisters& values);

  // For a thread that has left its call: a register that now holds the result stays as it is.
  void restoreArguments(const AbiTable& abi, const ArgRegisters& values);

  [[nodiscard]] std::int64_t result() const;
  void setResult(std::int64_t value);

  // Makes a thread that has just left a call execute the same instruction again, for `number`.
  void rewind(int number);

  // The same for the call instruction that ends at `behind`.
  void rewindFrom(Address behind, int number);

  // The same at a signal's stop. To let a handler run after all, store the old registers again.
  void restartAtSignal();

  [[nodiscard]] Address instructionPointer() const;

  [[nodiscard]] Address stackPointer() const;
  void setStackPointer(Address value);

  // As the code that the thread is running numbers them.
  [[nodiscard]] ThreadRegisters view() const;

  // The highest address of the stack that the program's code leaves alone.
  [[nodiscard]] Address freeStack() const;

  // As ptrace(2) has them, for the instruction set's own folder.
  [[nodiscard]] std::span<std::uint64_t> words() { return words_; }

 private:
  // Everybody else asks the Kernel.
  friend class LinuxKernel;

  static std::optional<Registers> load(int tid);
  void store(int tid) const;
  void recallCall(int tid, std::optional<std::uint64_t> firstArgument);

  std::array<std::uint64_t, 40> words_{};
};

}  // namespace chaperone
