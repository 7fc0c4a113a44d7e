// The encodings are those of The SPARC Architecture Manual, Version 9, appendix E.

#include <array>

#include "ghost-emu/cpu/instruction.h"
#include "ghost-emu/memory/byte_order.h"

namespace chaperone::ghost {
namespace {

using enum Opcode;

// clang-format off
constexpr std::array<Opcode, 64> kArithmetic{  // by op3
    Add, And, Or, Xor, Sub, AndNot, OrNot, XorNot,
    AddCarry, MulX, UMul, SMul, SubCarry, UDivX, UDiv, SDiv,
    Add, And, Or, Xor, Sub, AndNot, OrNot, XorNot,
    AddCarry, Illegal, UMul, SMul, SubCarry, Illegal, UDiv, SDiv,
    TaggedAdd, TaggedSub, TaggedAdd, TaggedSub, MulStep, Sll, Srl, Sra,
    ReadState, Illegal, Privileged, FlushWindows, MoveIf, SDivX, PopCount, MoveIfRegister,
    WriteState, Privileged, Privileged, Illegal, FloatArithmetic, FloatCondition, Visual, FusedMultiply,
    Jump, Return, Trap, FlushCode, Save, Restore, Privileged, Illegal};

constexpr std::array<Opcode, 64> kMemory{  // by op3; Nop is a prefetch
    LoadU32, LoadU8, LoadU16, LoadPair, Store32, Store8, Store16, StorePair,
    LoadS32, LoadS8, LoadS16, Load64, Illegal, TestAndSet, Store64, Swap,
    LoadU32, LoadU8, LoadU16, LoadPair, Store32, Store8, Store16, StorePair,
    LoadS32, LoadS8, LoadS16, Load64, Illegal, TestAndSet, Store64, Swap,
    LoadSingle, LoadFsr, LoadQuad, LoadDouble, StoreSingle, StoreFsr, StoreQuad, StoreDouble,
    Illegal, Illegal, Illegal, Illegal, Illegal, Nop, Illegal, Illegal,
    LoadSingle, Illegal, LoadQuad, LoadDouble, StoreSingle, Illegal, StoreQuad, StoreDouble,
    Illegal, Illegal, Illegal, Illegal, CompareSwap32, Nop, CompareSwap64, Illegal};
// clang-format on

constexpr std::uint8_t field(std::uint32_t word, unsigned lowest, unsigned width) {
  return static_cast<std::uint8_t>((word >> lowest) & ((1U << width) - 1));
}

constexpr std::int32_t signedField(std::uint32_t word, unsigned width) {
  return static_cast<std::int32_t>(signExtend(word, width));
}

constexpr bool isRegisterCondition(unsigned condition) { return condition % 4 != 0; }

// The CBcond of the SPARC T4, which GCC uses wherever it uses VIS 4.
Instruction decodeCompareBranch(std::uint32_t word) {
  const auto condition = static_cast<std::uint8_t>(field(word, 29, 1) << 3U | field(word, 25, 3));
  return {.immediate = signedField(field(word, 19, 2) << 8U | field(word, 5, 8), 10) * 4,
          .opcode = condition % 8 != 0 ? CompareBranch : Illegal,
          .rs1 = field(word, 14, 5),
          .rs2 = field(word, 0, 5),
          .condition = condition,
          .variant = static_cast<std::uint8_t>(field(word, 21, 1) * 2),
          .hasImmediate = field(word, 13, 1) != 0};
}

Instruction decodeBranch(std::uint32_t word) {
  Instruction out{.condition = field(word, 25, 4), .annuls = field(word, 29, 1) != 0};
  const unsigned op2 = field(word, 22, 3);
  switch (op2) {
    case 1:
    case 5:
      out.variant = field(word, 20, 2);
      out.immediate = signedField(word, 19) * 4;
      out.opcode = op2 == 5 ? BranchFloat : (out.variant % 2 == 0 ? Branch : Illegal);
      return out;
    case 2:
    case 6:
      out.immediate = signedField(word, 22) * 4;
      out.opcode = op2 == 6 ? BranchFloat : Branch;
      return out;
    case 3:
      if (field(word, 28, 1) != 0) {
        return decodeCompareBranch(word);
      }
      out.rs1 = field(word, 14, 5);
      out.immediate = signedField((field(word, 20, 2) << 14U) | (word & 0x3fff), 16) * 4;
      out.opcode =
          out.condition < 8 && isRegisterCondition(out.condition) ? BranchRegister : Illegal;
      return out;
    case 4:
      return {.immediate = static_cast<std::int32_t>(word << 10U),
              .opcode = field(word, 25, 5) == 0 ? Nop : Sethi,
              .rd = field(word, 25, 5)};
    default:
      return {};
  }
}

Instruction decodeOperands(std::uint32_t word, Opcode opcode) {
  return {.immediate = signedField(word, 13),
          .opcode = opcode,
          .rd = field(word, 25, 5),
          .rs1 = field(word, 14, 5),
          .rs2 = field(word, 0, 5),
          .hasImmediate = field(word, 13, 1) != 0};
}

Instruction decodeArithmetic(std::uint32_t word) {
  const unsigned op3 = field(word, 19, 6);
  Instruction out = decodeOperands(word, kArithmetic[op3]);
  out.setsCodes = op3 >= 0x10 && op3 <= 0x24;
  bool isValid = true;
  switch (out.opcode) {
    case TaggedAdd:
    case TaggedSub:
      out.variant = field(op3, 1, 1);
      break;
    case Sll:
    case Srl:
    case Sra:
      if (field(word, 12, 1) != 0) {
        out.opcode = out.opcode == Sll ? SllX : (out.opcode == Srl ? SrlX : SraX);
      }
      break;
    case ReadState:
      out.opcode = out.rs1 == 15 && out.rd == 0 ? Barrier : ReadState;
      break;
    case MoveIf:
      out.condition = field(word, 14, 4);
      out.variant = field(word, 11, 2);
      out.immediate = signedField(word, 11);
      out.opcode = field(word, 18, 1) != 0 ? MoveIf : MoveIfFloat;
      isValid = out.opcode == MoveIfFloat || out.variant % 2 == 0;
      break;
    case MoveIfRegister:
      out.condition = field(word, 10, 3);
      out.immediate = signedField(word, 10);
      isValid = isRegisterCondition(out.condition);
      break;
    case Trap:
      out.condition = field(word, 25, 4);
      out.variant = field(word, 11, 2);
      isValid = out.variant % 2 == 0;
      break;
    case FusedMultiply:
      out.condition = field(word, 9, 5);
      out.immediate = field(word, 5, 4);
      break;
    case FloatArithmetic:
    case FloatCondition:
    case Visual:
      out.immediate = static_cast<std::int32_t>((word >> 5U) & 0x1ff);
      break;
    default:
      break;
  }
  return isValid ? out : Instruction{};
}

Instruction decodeMemory(std::uint32_t word) {
  const unsigned op3 = field(word, 19, 6);
  Instruction out = decodeOperands(word, kMemory[op3]);
  out.isAlternate = (op3 & 0x10U) != 0;
  out.variant = field(word, 5, 8);
  const bool isPair = out.opcode == LoadPair || out.opcode == StorePair;
  const bool isFsr = out.opcode == LoadFsr || out.opcode == StoreFsr;
  return (isPair && out.rd % 2 != 0) || (isFsr && out.rd > 1) ? Instruction{} : out;
}

Instruction decodeFields(std::uint32_t word) {
  switch (word >> 30U) {
    case 0:
      return decodeBranch(word);
    case 1:
      return {.immediate = static_cast<std::int32_t>(word << 2U), .opcode = Call, .rd = kO7};
    case 2:
      return decodeArithmetic(word);
    default:
      return decodeMemory(word);
  }
}

}  // namespace

Instruction decode(std::uint32_t word) {
  Instruction out = decodeFields(word);
  out.destination = static_cast<std::int8_t>(out.rd != 0 ? out.rd : -1);
  return out;
}

}  // namespace chaperone::ghost
