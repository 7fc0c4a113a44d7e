// The instructions that are too rare, or too slow anyway, for a handler of their own.

#include <sys/mman.h>

#include <bit>
#include <ctime>

#include "ghost-emu/cpu/cpu.h"

namespace chaperone::ghost {
namespace {

using Codes = ConditionCodes;

enum StateRegister : std::uint8_t {
  Y = 0,
  Ccr = 2,
  Asi = 3,
  Tick = 4,
  Pc = 5,
  Fprs = 6,
  Gsr = 19,
  SystemTick = 24
};

U64 addTagged(Cpu& cpu, const Instruction& in, U64 left, U64 right) {
  const Codes before = cpu.codes;
  const U64 result = addOrSubtract(cpu, in.opcode == Opcode::TaggedAdd, left, right, 0);
  cpu.codes.setCcr(cpu.codes.ccr() | (((left | right) & 3U) != 0 ? Codes::kOverflow : 0));
  if (in.variant != 0 && (cpu.codes.ccr() & Codes::kOverflow) != 0) {
    cpu.codes = before;
    raiseTrap(Trap::Kind::TagOverflow);
  }
  return result;
}

U64 multiplyStep(Cpu& cpu, U32 left, U32 right) {
  constexpr unsigned kLess = 3;
  const U32 shifted = left >> 1U | (cpu.codes.holds(kLess, 0) ? 1U << 31U : 0);
  const U64 result = addOrSubtract(cpu, true, shifted, (cpu.y & 1U) != 0 ? right : 0, 0);
  cpu.y = cpu.y >> 1U | left << 31U;
  return result;
}

U64 divide64(bool isSigned, U64 left, U64 right) {
  if (right == 0) {
    raiseTrap(Trap::Kind::DivisionByZero);
  }
  if (!isSigned) {
    return left / right;
  }
  // The host would trap on the most negative number.
  return right == UINT64_MAX ? -left
                             : static_cast<std::int64_t>(left) / static_cast<std::int64_t>(right);
}

U64 divide32(Cpu& cpu, const Instruction& in, U32 left, U32 right) {
  const U64 dividend = U64{cpu.y} << 32U | left;
  const bool isSigned = in.opcode == Opcode::SDiv;
  const U64 quotient = divide64(isSigned, dividend, isSigned ? signExtend(right, 32) : right);
  const bool overflows = quotient != (isSigned ? static_cast<U64>(signExtend(quotient, 32))
                                               : static_cast<U32>(quotient));
  U64 result = quotient;
  if (overflows) {
    const bool isNegative = ((cpu.y ^ right) >> 31U) != 0;
    result = !isSigned ? UINT32_MAX : static_cast<U64>(isNegative ? INT32_MIN : INT32_MAX);
  }
  if (in.setsCodes) {
    cpu.codes.setLogical(result);
    cpu.codes.setCcr(cpu.codes.ccr() | (overflows ? Codes::kOverflow : 0));
  }
  return result;
}

U64 readState(const Cpu& cpu, unsigned number, U64 pc) {
  timespec now{};
  // clang-format off
  switch (number) {
    case Y: return cpu.y;
    case Ccr: return cpu.codes.ccr();
    case Asi: return cpu.asi;
    case Pc: return pc;
    case Fprs: return cpu.fpu.fprs;
    case Gsr: return cpu.fpu.gsr;
    case Tick:
    case SystemTick:
      ::clock_gettime(CLOCK_MONOTONIC, &now);
      return (now.tv_sec * 1'000'000'000) + now.tv_nsec;
    default: raiseTrap(Trap::Kind::IllegalInstruction);
  }
  // clang-format on
}

void writeState(Cpu& cpu, unsigned number, U64 value) {
  // clang-format off
  switch (number) {
    case Y: cpu.y = static_cast<U32>(value); break;
    case Ccr: cpu.codes.setCcr(static_cast<unsigned>(value)); break;
    case Asi: cpu.asi = static_cast<std::uint8_t>(value); break;
    case Fprs: cpu.fpu.fprs = value & 7U; break;
    case Gsr: cpu.fpu.gsr = value; break;
    default: raiseTrap(Trap::Kind::IllegalInstruction);
  }
  // clang-format on
}

// Comparisons and conditional moves share an op3; `opf` has the rest.
void executeFloatCondition(Cpu& cpu, const Instruction& in) {
  const auto opf = static_cast<unsigned>(in.immediate);
  const unsigned precision = opf & 3U;
  const unsigned codes = opf >> 6U;
  const unsigned registerCondition = opf >> 5U;
  bool moves = false;
  if (precision != 0 && (opf & ~7U) == 0x50) {
    cpu.fpu.compare(in);
  } else if (precision != 0 && (opf & 0x3cU) == 0 && codes != 5 && codes != 7) {
    moves = codes < 4 ? cpu.fpu.holds(in.rs1 % 16, codes) : cpu.codes.holds(in.rs1 % 16, codes - 4);
  } else if (precision != 0 && (opf & 0x11cU) == 4 && registerCondition % 4 != 0) {
    moves = registerHolds(registerCondition, cpu.reg(in.rs1));
  } else {
    raiseTrap(Trap::Kind::IllegalInstruction);
  }
  if (moves) {
    cpu.fpu.move(in, precision);
  }
}

// Nothing for an instruction that has no integer result.
std::optional<U64> calculate(Cpu& cpu, const Instruction& in, U64 pc) {
  const U64 left = cpu.reg(in.rs1);
  const U64 right = cpu.secondOperand(in);
  const auto logical = [&](U64 result) {
    cpu.codes.setLogical(result);
    return result;
  };
  const auto product = [&](U64 result) {
    cpu.y = static_cast<U32>(result >> 32U);
    return logical(result);
  };
  // Of the first six, only the forms that set the condition codes come here.
  // clang-format off
  switch (in.opcode) {
    case Opcode::OrNot: return logical(left | ~right);
    case Opcode::XorNot: return logical(left ^ ~right);
    case Opcode::AddCarry: return addOrSubtract(cpu, true, left, right, cpu.codes.carry());
    case Opcode::SubCarry: return addOrSubtract(cpu, false, left, right, cpu.codes.carry());
    case Opcode::UMul: return product(U64{static_cast<U32>(left)} * static_cast<U32>(right));
    case Opcode::SMul: return product(signExtend(left, 32) * signExtend(right, 32));
    case Opcode::MulStep: return multiplyStep(cpu, left, right);
    case Opcode::UDivX: return divide64(false, left, right);
    case Opcode::SDivX: return divide64(true, left, right);
    case Opcode::UDiv:
    case Opcode::SDiv: return divide32(cpu, in, left, right);
    case Opcode::TaggedAdd:
    case Opcode::TaggedSub: return addTagged(cpu, in, left, right);
    case Opcode::PopCount: return std::popcount(right);
    case Opcode::ReadState: return readState(cpu, in.rs1, pc);
    case Opcode::MoveIfFloat: return cpu.fpu.holds(in.condition, in.variant) ? right : cpu.reg(in.rd);
    default: return std::nullopt;
  }
  // clang-format on
}

// An UltraSPARC's flush covers a 32-byte line, and compilers rely on that.
void flushCode(Cpu& cpu, U64 address) {
  constexpr U64 kLine = 32;
  const U64 start = address & cpu.addressMask & ~(kLine - 1);
  // Writable code is checked whenever it runs. Other code can change through a second mapping.
  const std::optional<Region> region = cpu.memory->regionAt(start);
  if (region && (region->protection & PROT_WRITE) == 0) {
    cpu.memory->announceCode(start, start + kLine);
  }
}

}  // namespace

U64 addOrSubtract(Cpu& cpu, bool adds, U64 left, U64 right, unsigned carry) {
  const U64 result = adds ? left + right + carry : left - right - carry;
  cpu.codes.setCcr(adds ? Codes::ofSum<U32>(left, right, result) | Codes::ofSum(left, right, result)
                                                                       << 4U
                        : Codes::ofDifference<U32>(left, right, result) |
                              Codes::ofDifference(left, right, result) << 4U);
  return result;
}

void executeRare(Cpu& cpu, const Instruction& instruction, U64 pc) {
  if (instruction.opcode >= Opcode::LoadU8) {
    executeAccess(cpu, instruction);
    return;
  }
  if (const std::optional<U64> result = calculate(cpu, instruction, pc)) {
    cpu.setDestination(instruction, *result);
    return;
  }
  switch (instruction.opcode) {
    case Opcode::WriteState:
      writeState(cpu, instruction.rd, cpu.reg(instruction.rs1) ^ cpu.secondOperand(instruction));
      break;
    case Opcode::Barrier:
      __atomic_thread_fence(__ATOMIC_SEQ_CST);
      break;
    case Opcode::FlushCode:
      flushCode(cpu, cpu.reg(instruction.rs1) + cpu.secondOperand(instruction));
      break;
    case Opcode::FlushWindows:
      if (!cpu.windows.flush()) {
        raiseTrap(Trap::Kind::PageFault, toNumber(cpu.windows.address()));
      }
      break;
    case Opcode::FloatCondition:
      executeFloatCondition(cpu, instruction);
      break;
    case Opcode::FusedMultiply:
      cpu.fpu.multiplyAndAdd(instruction);
      break;
    case Opcode::Visual:
      executeVisual(cpu, instruction);
      break;
    case Opcode::Privileged:
      raiseTrap(Trap::Kind::PrivilegedInstruction);
    default:
      raiseTrap(Trap::Kind::IllegalInstruction);
  }
}

}  // namespace chaperone::ghost
