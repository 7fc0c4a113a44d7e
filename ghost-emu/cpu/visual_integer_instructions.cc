// The VIS instructions that work on the integer registers, or move between the two kinds.

#include <bit>
#include <optional>

#include "ghost-emu/cpu/cpu.h"
#include "ghost-emu/cpu/lanes.h"

namespace chaperone::ghost {
namespace {

// Which lanes of the doubleword at `first` lie from there to `last`. Bits 2 and 3 of `opf` give
// their size, bit 1 the little-endian order, and bit 0 spares the condition codes.
U64 edge(Cpu& cpu, unsigned opf, U64 first, U64 last) {
  if ((opf & 1U) == 0) {
    cpu.codes.setDifference(first, last);
  }
  const unsigned shift = opf >> 2U;
  const unsigned count = 8U >> shift;
  const bool endsHere = (((first ^ last) & cpu.addressMask) >> 3U) == 0;
  return fromLanes(1, count, [&](unsigned bit) {
    const unsigned lane = (opf & 2U) != 0 ? bit : count - 1 - bit;
    return lane >= (first & 7U) >> shift && (!endsHere || lane <= (last & 7U) >> shift);
  });
}

// The offset of a point in a three-dimensional array that is stored in blocks.
U64 blockedOffset(U64 point, U64 sizeCode) {
  const auto size = static_cast<unsigned>(std::min<U64>(sizeCode & 7U, 5));
  constexpr unsigned kX = 11;
  constexpr unsigned kY = 33;
  constexpr unsigned kZ = 55;
  const std::initializer_list<std::pair<unsigned, unsigned>> fields{
      {kX, 2},     {kY, 2},        {kZ, 1},        {kX + 2, 4}, {kY + 2, 4},
      {kZ + 1, 4}, {kX + 6, size}, {kY + 6, size}, {kZ + 5, 4}};
  U64 offset = 0;
  unsigned filled = 0;
  for (const auto& [lowest, width] : fields) {
    offset |= ((point >> lowest) & ((U64{1} << width) - 1)) << filled;
    filled += width;
  }
  return offset;
}

// With the carry of %xcc. Bit 1 of `opf` sets the condition codes.
U64 addExtended(Cpu& cpu, unsigned opf, bool adds, U64 left, U64 right) {
  const ConditionCodes before = cpu.codes;
  const U64 result = addOrSubtract(cpu, adds, left, right, (before.ccr() >> 4U) & 1U);
  if ((opf & 2U) == 0) {
    cpu.codes = before;
  }
  return result;
}

__uint128_t multiplyWithoutCarries(U64 left, U64 right) {
  __uint128_t product = 0;
  for (; right != 0; right &= right - 1) {
    product ^= __uint128_t{left} << std::countr_zero(right);
  }
  return product;
}

void setShuffleMask(Fpu& fpu, U64 mask) { fpu.gsr = mask << 32U | static_cast<U32>(fpu.gsr); }

std::optional<U64> calculate(Cpu& cpu, const Instruction& in) {
  const auto opf = static_cast<unsigned>(in.immediate);
  const U64 left = cpu.reg(in.rs1);
  const U64 right = cpu.reg(in.rs2);
  const U64 sum = left + right;
  if (opf < 0x0c) {
    return edge(cpu, opf, left, right);
  }
  // clang-format off
  switch (opf) {
    case 0x10: case 0x12: case 0x14: return blockedOffset(left, right) << ((opf - 0x10) / 2);
    case 0x11: case 0x13: return addExtended(cpu, opf, true, left, right);
    case 0x41: case 0x43: return addExtended(cpu, opf, false, left, right);
    case 0x16: return static_cast<U64>((__uint128_t{left} * right) >> 64U);
    case 0x17: return std::countl_zero(right);
    case 0x18: case 0x1a:
      cpu.fpu.gsr = (cpu.fpu.gsr & ~U64{7}) | ((opf == 0x18 ? sum : -sum) & 7U);
      return sum & ~U64{7};
    case 0x19:
      setShuffleMask(cpu.fpu, sum);
      return sum;
    case 0x110: return cpu.fpu.wide(in.rs2);
    case 0x111: return cpu.fpu.single(in.rs2);
    case 0x113: return signExtend(cpu.fpu.single(in.rs2), 32);
    case 0x115: return static_cast<U64>(multiplyWithoutCarries(left, right));
    case 0x116: return static_cast<U64>(multiplyWithoutCarries(left, right) >> 64U);
    default: return std::nullopt;
  }
  // clang-format on
}

}  // namespace

bool executeVisualInteger(Cpu& cpu, const Instruction& instruction) {
  const int opf = instruction.immediate;
  const U64 source = cpu.reg(instruction.rs2);
  if (const std::optional<U64> result = calculate(cpu, instruction)) {
    cpu.setDestination(instruction, *result);
  } else if (opf == 0x1b || opf == 0x1d || opf == 0x1f) {
    // cmask: a set bit makes bshuffle take that lane from its first operand.
    const int shift = (opf - 0x1b) / 2;
    setShuffleMask(cpu.fpu, fromLanes(4, 8, [&](unsigned byte) {
                     return (((source >> (byte >> shift)) & 1U) != 0 ? 7 : 15) - byte;
                   }));
  } else if (opf == 0x118) {
    cpu.fpu.wide(instruction.rd) = source;
  } else if (opf == 0x119) {
    cpu.fpu.setSingle(instruction.rd, static_cast<U32>(source));
  } else {
    return false;
  }
  return true;
}

}  // namespace chaperone::ghost
