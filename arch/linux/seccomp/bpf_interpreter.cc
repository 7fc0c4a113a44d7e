#include "arch/linux/seccomp/bpf_interpreter.h"

#include <array>
#include <bit>
#include <cstddef>
#include <optional>
#include <vector>

namespace chaperone {
namespace {

constexpr std::uint32_t kWordBits = 32;

// `following` counts the instructions after this one, which bounds its jumps.
bool isAccepted(const sock_filter& instruction, std::size_t following) {
  switch (instruction.code) {
    case BPF_LD | BPF_W | BPF_ABS:
      return instruction.k < sizeof(seccomp_data) && instruction.k % sizeof(std::uint32_t) == 0;
    case BPF_LD | BPF_MEM:
    case BPF_LDX | BPF_MEM:
    case BPF_ST:
    case BPF_STX:
      return instruction.k < BPF_MEMWORDS;
    case BPF_LD | BPF_IMM:  // NOLINT(misc-redundant-expression): both happen to be 0
    case BPF_LDX | BPF_IMM:
    case BPF_LD | BPF_LEN:
    case BPF_LDX | BPF_LEN:
    case BPF_MISC | BPF_TAX:
    case BPF_MISC | BPF_TXA:
    case BPF_ALU | BPF_NEG:
    case BPF_RET | BPF_K:
    case BPF_RET | BPF_A:
      return true;
    case BPF_JMP | BPF_JA:
      return instruction.k < following;
    default:
      break;
  }

  // The rest take a constant or X. BPF_MOD is not among them: seccomp refuses it.
  const bool usesX = BPF_SRC(instruction.code) == BPF_X;
  switch (instruction.code & ~BPF_X) {
    case BPF_ALU | BPF_ADD:
    case BPF_ALU | BPF_SUB:
    case BPF_ALU | BPF_MUL:
    case BPF_ALU | BPF_AND:
    case BPF_ALU | BPF_OR:
    case BPF_ALU | BPF_XOR:
      return true;
    case BPF_ALU | BPF_DIV:
      return usesX || instruction.k != 0;
    case BPF_ALU | BPF_LSH:
    case BPF_ALU | BPF_RSH:
      return usesX || instruction.k < kWordBits;
    case BPF_JMP | BPF_JEQ:
    case BPF_JMP | BPF_JGT:
    case BPF_JMP | BPF_JGE:
    case BPF_JMP | BPF_JSET:
      return instruction.jt < following && instruction.jf < following;
    default:
      return false;
  }
}

// Like the kernel's check, this takes a return to fall through to the next instruction.
bool storesBeforeLoading(std::span<const sock_filter> program) {
  constexpr std::uint32_t kAllCells = ~std::uint32_t{0};
  std::vector<std::uint32_t> storedOnArrival(program.size(), kAllCells);
  std::uint32_t stored = 0;
  for (std::size_t pc = 0; pc < program.size(); ++pc) {
    const auto& [code, jt, jf, k] = program[pc];
    stored &= storedOnArrival[pc];
    if (code == BPF_ST || code == BPF_STX) {
      stored |= 1U << k;
    } else if (code == (BPF_LD | BPF_MEM) || code == (BPF_LDX | BPF_MEM)) {
      if ((stored & (1U << k)) == 0) {
        return false;
      }
    } else if (BPF_CLASS(code) == BPF_JMP) {
      const bool always = BPF_OP(code) == BPF_JA;
      storedOnArrival[pc + 1 + (always ? k : jt)] &= stored;
      storedOnArrival[pc + 1 + (always ? k : jf)] &= stored;
      stored = kAllCells;
    }
  }
  return true;
}

bool isAccepted(std::span<const sock_filter> program) {
  if (program.empty() || program.size() > BPF_MAXINSNS ||
      BPF_CLASS(program.back().code) != BPF_RET) {
    return false;
  }
  for (std::size_t pc = 0; pc < program.size(); ++pc) {
    if (!isAccepted(program[pc], program.size() - pc - 1)) {
      return false;
    }
  }
  return storesBeforeLoading(program);
}

// Nothing for a division by zero.
std::optional<std::uint32_t> calculate(int operation, std::uint32_t a, std::uint32_t operand) {
  switch (operation) {
    case BPF_ADD:
      return a + operand;
    case BPF_SUB:
      return a - operand;
    case BPF_MUL:
      return a * operand;
    case BPF_DIV:
      return operand == 0 ? std::nullopt : std::optional(a / operand);
    case BPF_AND:
      return a & operand;
    case BPF_OR:
      return a | operand;
    case BPF_XOR:
      return a ^ operand;
    case BPF_LSH:
      return a << (operand % kWordBits);
    case BPF_RSH:
      return a >> (operand % kWordBits);
    default:  // BPF_NEG
      return 0U - a;
  }
}

std::uint32_t jumpDistance(const sock_filter& jump, std::uint32_t a, std::uint32_t operand) {
  switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
      return a == operand ? jump.jt : jump.jf;
    case BPF_JGT:
      return a > operand ? jump.jt : jump.jf;
    case BPF_JGE:
      return a >= operand ? jump.jt : jump.jf;
    case BPF_JSET:
      return (a & operand) != 0 ? jump.jt : jump.jf;
    default:  // BPF_JA
      return jump.k;
  }
}

using Cells = std::array<std::uint32_t, BPF_MEMWORDS>;
using CallData = std::array<std::uint32_t, sizeof(seccomp_data) / sizeof(std::uint32_t)>;

std::uint32_t fetch(const sock_filter& load, const CallData& data, const Cells& cells) {
  switch (BPF_MODE(load.code)) {
    case BPF_ABS:
      return data[load.k / sizeof(std::uint32_t)];
    case BPF_MEM:
      return cells[load.k];
    case BPF_LEN:
      return sizeof(seccomp_data);
    default:  // BPF_IMM
      return load.k;
  }
}

}  // namespace

std::uint32_t runFilter(std::span<const sock_filter> program, const seccomp_data& call) {
  if (!isAccepted(program)) {
    return SECCOMP_RET_KILL_PROCESS;
  }
  const auto data = std::bit_cast<CallData>(call);
  Cells cells{};
  std::uint32_t a = 0;
  std::uint32_t x = 0;
  for (std::size_t pc = 0;; ++pc) {
    const sock_filter& instruction = program[pc];
    const std::uint32_t operand = BPF_SRC(instruction.code) == BPF_X ? x : instruction.k;
    switch (BPF_CLASS(instruction.code)) {
      case BPF_LD:
        a = fetch(instruction, data, cells);
        break;
      case BPF_LDX:
        x = fetch(instruction, data, cells);
        break;
      case BPF_ST:
        cells[instruction.k] = a;
        break;
      case BPF_STX:
        cells[instruction.k] = x;
        break;
      case BPF_ALU:
        if (const auto result = calculate(BPF_OP(instruction.code), a, operand)) {
          a = *result;
          break;
        }
        return SECCOMP_RET_KILL_THREAD;  // the kernel ends the filter with 0
      case BPF_JMP:
        pc += jumpDistance(instruction, a, operand);
        break;
      case BPF_MISC:
        a = x = BPF_MISCOP(instruction.code) == BPF_TAX ? a : x;
        break;
      default:  // BPF_RET
        return BPF_RVAL(instruction.code) == BPF_A ? a : instruction.k;
    }
  }
}

}  // namespace chaperone
