#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

#include "ghost-emu/cpu/code_cache.h"
#include "ghost-emu/cpu/condition_codes.h"
#include "ghost-emu/cpu/fpu.h"
#include "ghost-emu/cpu/trap.h"
#include "ghost-emu/cpu/window_file.h"
#include "ghost-emu/memory/address_space.h"

namespace chaperone::ghost {

inline constexpr std::uint8_t kAsiPrimary = 0x80;
inline constexpr std::uint8_t kAsiNoFault = 0x82;

// A SPARC V9 processor in user mode, for one thread. A 32-bit program runs on the same one with
// its addresses masked, as under a 64-bit Linux.
struct Cpu final : CodeWatcher {
  Cpu(AddressSpace& space, unsigned windowCount, std::size_t thread);
  Cpu(const Cpu&) = delete;
  Cpu(Cpu&&) = delete;
  Cpu& operator=(const Cpu&) = delete;
  Cpu& operator=(Cpu&&) = delete;
  ~Cpu();

  // Runs until a trap, and leaves `pc` at the instruction that caused it.
  Trap run();

  // Makes run() return soon. Safe in a signal handler, and from another thread.
  void interrupt();

  void codeChanged(std::uint64_t start, std::uint64_t end) override;

  [[nodiscard]] std::uint64_t& reg(int number) const { return windows.registers()[number]; }
  void setDestination(const Instruction& instruction, std::uint64_t value) const {
    reg(instruction.destination) = value;
  }
  [[nodiscard]] std::uint64_t secondOperand(const Instruction& instruction) const {
    return instruction.hasImmediate ? instruction.immediate : reg(instruction.rs2);
  }
  void jumpTo(std::uint64_t address) {
    pc = address & addressMask;
    npc = (address + 4) & addressMask;
  }
  void advance() { pc = std::exchange(npc, (npc + 4) & addressMask); }

  // The handlers' own. They stop at a branch once `instructions` has reached `limit`, and note
  // their place before anything that can trap.
  std::atomic<std::uint64_t> limit = 0;
  Op* op = nullptr;
  std::uint64_t addressMask;
  Op* next = nullptr;
  Trap stop;

  ConditionCodes codes;
  std::uint64_t pc = 0;
  std::uint64_t npc = 0;
  std::uint32_t y = 0;
  std::uint8_t asi = kAsiNoFault;
  std::uint64_t instructions = 0;
  AddressSpace* memory;
  Fpu fpu;
  WindowFile windows;
  CodeCache code;
  std::uint64_t lastCodePage = 1;  // known to be executable
  bool lastCodePageIsWritable = false;

 private:
  Trap runSlices();
  Trap runUntilFault();
  void dropChangedCode();

  std::atomic<bool> isInterrupted_ = false;
  std::atomic<bool> hasChangedCode_ = false;
  std::vector<std::pair<std::uint64_t, std::uint64_t>> changedCode_;  // under the memory's mutex
};

// The handlers of an Op that has not been decoded, and of one that stands for the next chunk's.
void decodeAndRun(Cpu& cpu, Op* op, Op* next, std::uint64_t* r, std::uint64_t count, char* memory);
void crossBoundary(Cpu& cpu, Op* op, Op* next, std::uint64_t* r, std::uint64_t count, char* memory);

// What has no handler of its own. None changes the flow of control; all throw Trap.
void executeRare(Cpu& cpu, const Instruction& instruction, std::uint64_t pc);
void executeAccess(Cpu& cpu, const Instruction& instruction);
void executeVisual(Cpu& cpu, const Instruction& instruction);
bool executeVisualInteger(Cpu& cpu, const Instruction& instruction);  // false for any other

// Sets the condition codes.
U64 addOrSubtract(Cpu& cpu, bool adds, U64 left, U64 right, unsigned carry);

// Whether the instruction is a load that gives zero instead of a fault.
bool isNoFaultLoad(const Cpu& cpu, const Instruction& instruction);

}  // namespace chaperone::ghost
