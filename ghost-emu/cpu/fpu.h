#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "ghost-emu/cpu/instruction.h"

namespace chaperone::ghost {

// The floating-point registers and %fsr. Arithmetic runs on the host's unit, which holds the
// thread's rounding mode and collects its exceptions. Registers go by their encoded numbers.
class Fpu {
 public:
  // The bits of an exception field.
  static constexpr unsigned kInexact = 1;
  static constexpr unsigned kDivisionByZero = 2;
  static constexpr unsigned kUnderflow = 4;
  static constexpr unsigned kOverflow = 8;
  static constexpr unsigned kInvalid = 16;

  [[nodiscard]] std::uint32_t single(unsigned number) const {
    std::uint32_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const char*>(doubles.data()) + offsetOf(number), 4);
    return bits;
  }
  void setSingle(unsigned number, std::uint32_t bits) {
    std::memcpy(reinterpret_cast<char*>(doubles.data()) + offsetOf(number), &bits, 4);
  }
  static constexpr unsigned doubleIndex(unsigned number) {
    return (number >> 1U) | (number & 1U) << 4U;
  }
  std::uint64_t& wide(unsigned number) { return doubles[doubleIndex(number)]; }

  // Bit N of a table says whether the condition holds for %fcc = N: equal, less, greater,
  // unordered.
  [[nodiscard]] bool holds(unsigned condition, unsigned fcc) const {
    constexpr std::uint32_t kTables = 0x84c2a6e0;  // u, g, ug, l, ul, lg, ne, never
    return ((kTables >> ((condition % 8 * 4) + codes_[fcc])) & 1U) != condition / 8;
  }

  [[nodiscard]] std::uint64_t fsr();
  void setFsr(std::uint64_t value);

  // Gives the host's unit our rounding mode, which a jump out of a signal handler loses.
  void resume() const;

  // These throw Trap.
  void compute(const Instruction& instruction);
  void multiplyAndAdd(const Instruction& instruction);
  void compare(const Instruction& instruction);
  void move(const Instruction& instruction, unsigned precision);

  std::array<std::uint64_t, 32> doubles{};
  std::uint64_t gsr = 0;
  std::uint8_t fprs = 0;

 private:
  static constexpr unsigned offsetOf(unsigned number) { return (number ^ 1U) * 4; }

  [[nodiscard]] unsigned enabledTraps() const { return (control_ >> 23U) & 0x1fU; }
  template <class Operation>
  void trapping(Operation operation);

  std::uint32_t control_ = 0;  // rounding mode and trap enables, in their places
  unsigned accrued_ = 0;       // besides those that the host has collected
  unsigned current_ = 0;       // follows the operations only while a trap is enabled
  std::array<std::uint8_t, 4> codes_{};
};

}  // namespace chaperone::ghost
