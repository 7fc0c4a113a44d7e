#pragma once

#include <cstdint>

namespace chaperone::ghost {

// What a register holds, and half of that.
using U64 = std::uint64_t;
using U32 = std::uint32_t;

// Register numbers.
inline constexpr int kG1 = 1;
inline constexpr int kG7 = 7;
inline constexpr int kO0 = 8;
inline constexpr int kO1 = 9;
inline constexpr int kO2 = 10;
inline constexpr int kSp = 14;
inline constexpr int kO7 = 15;
inline constexpr int kL0 = 16;
inline constexpr int kFp = 30;
inline constexpr int kI7 = 31;

// clang-format off
enum class Opcode : std::uint8_t {
  Illegal, Privileged, Nop, Sethi,
  Call, Branch, BranchRegister, CompareBranch, BranchFloat, Jump, Return, Trap,
  Save, Restore, FlushWindows, FlushCode, Barrier, ReadState, WriteState,
  Add, Sub, And, AndNot, Or, OrNot, Xor, XorNot, AddCarry, SubCarry,
  MulX, UMul, SMul, MulStep, UDivX, SDivX, UDiv, SDiv, TaggedAdd, TaggedSub, PopCount,
  Sll, Srl, Sra, SllX, SrlX, SraX,
  MoveIf, MoveIfFloat, MoveIfRegister,
  FloatArithmetic, FloatCondition, FusedMultiply, Visual,
  LoadU8, LoadS8, LoadU16, LoadS16, LoadU32, LoadS32, Load64, LoadPair,
  LoadSingle, LoadDouble, LoadQuad, LoadFsr,
  Store8, Store16, Store32, Store64, StorePair,
  StoreSingle, StoreDouble, StoreQuad, StoreFsr,
  TestAndSet, Swap, CompareSwap32, CompareSwap64,
};
// clang-format on

// One instruction with its fields taken apart. It does not depend on its address or on how it
// will be run, so an interpreter and a translator can both start from it.
struct Instruction {
  // The second operand, a displacement in bytes, or a floating-point operation's `opf`.
  std::int32_t immediate = 0;
  Opcode opcode = Opcode::Illegal;
  std::uint8_t rd = 0;
  std::int8_t destination = -1;  // rd as an integer result's place: %g0 keeps none
  std::uint8_t rs1 = 0;
  std::uint8_t rs2 = 0;        // CompareBranch: or the immediate
  std::uint8_t condition = 0;  // FusedMultiply: the third operand
  // The condition codes that are tested (%icc is 0, %xcc is 2, %fccN is N), the address space, or
  // for a tagged operation whether it traps.
  std::uint8_t variant = 0;
  bool hasImmediate : 1 = false;
  bool setsCodes : 1 = false;
  bool annuls : 1 = false;
  bool isAlternate : 1 = false;  // with an immediate, the address space is in %asi
};

// Any word decodes; most of the undefined ones to Opcode::Illegal, the rest when they run.
Instruction decode(std::uint32_t word);

}  // namespace chaperone::ghost
