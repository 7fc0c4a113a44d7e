// The part of VIS that the C library and GCC's own code use: alignment, logic, and partitioned
// addition and comparison.

#include "ghost-emu/cpu/cpu.h"

namespace chaperone::ghost {
namespace {

// Bits 1 to 4 of `opf` are the truth table.
U64 combine(unsigned opf, U64 left, U64 right) {
  const auto when = [&](unsigned bit, U64 bits) { return ((opf >> bit) & 1U) != 0 ? bits : 0; };
  return when(1, ~left & ~right) | when(2, left & ~right) | when(3, ~left & right) |
         when(4, left & right);
}

U64 addLanes(unsigned opf, U64 left, U64 right) {
  const unsigned width = (opf & 2U) != 0 ? 32 : 16;
  U64 result = 0;
  for (unsigned shift = 0; shift < 64; shift += width) {
    const U64 lane =
        (opf & 4U) != 0 ? (left >> shift) - (right >> shift) : (left >> shift) + (right >> shift);
    result |= (lane & ((U64{1} << width) - 1)) << shift;
  }
  return result;
}

U64 compareLanes(unsigned opf, U64 left, U64 right) {
  const unsigned width = (opf & 4U) != 0 ? 32 : 16;
  U64 mask = 0;
  for (unsigned lane = 0; lane < 64 / width; ++lane) {
    const std::int64_t a = signExtend(left >> (lane * width), width);
    const std::int64_t b = signExtend(right >> (lane * width), width);
    const bool holds = ((opf & 2U) != 0 ? a != b : a <= b) != ((opf & 8U) != 0);
    mask |= static_cast<U64>(holds) << lane;
  }
  return mask;
}

}  // namespace

void executeVisual(Cpu& cpu, const Instruction& instruction) {
  constexpr unsigned kAlignAddress = 0x18;
  constexpr unsigned kAlignAddressLittle = 0x1a;
  constexpr unsigned kAlignData = 0x48;
  Fpu& fpu = cpu.fpu;
  const auto opf = static_cast<unsigned>(instruction.immediate);
  const bool isSingle = (opf & 1U) != 0;
  const U64 left = isSingle ? fpu.single(instruction.rs1) : fpu.wide(instruction.rs1);
  const U64 right = isSingle ? fpu.single(instruction.rs2) : fpu.wide(instruction.rs2);
  U64 result = 0;
  if (opf == kAlignData) {
    const unsigned shift = (fpu.gsr & 7U) * 8;
    result = shift == 0 ? left : left << shift | right >> (64 - shift);
  } else if (opf >= 0x60 && opf < 0x80) {
    result = combine(opf, left, right);
  } else if (opf >= 0x50 && opf < 0x58) {
    result = addLanes(opf, left, right);
  } else if (opf >= 0x20 && opf < 0x30 && !isSingle) {
    cpu.setDestination(instruction, compareLanes(opf, left, right));
    return;
  } else if (opf == kAlignAddress || opf == kAlignAddressLittle) {
    const U64 address = cpu.reg(instruction.rs1) + cpu.reg(instruction.rs2);
    fpu.gsr = (fpu.gsr & ~U64{7}) | ((opf == kAlignAddress ? address : -address) & 7U);
    cpu.setDestination(instruction, address & ~U64{7});
    return;
  } else {
    raiseTrap(Trap::Kind::IllegalInstruction);
  }
  if (isSingle) {
    fpu.setSingle(instruction.rd, static_cast<std::uint32_t>(result));
  } else {
    fpu.wide(instruction.rd) = result;
  }
}

}  // namespace chaperone::ghost
