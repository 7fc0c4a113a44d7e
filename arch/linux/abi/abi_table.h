#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "chaperone/call_table.h"
#include "runtime/backend/raw_call.h"

// How each ABI spells the table's calls. The rows are generated from the *.abi files in the
// instruction set's folder.

namespace chaperone {

// Where an ABI keeps one argument. A "word" is a register, or a word of the call's block.
struct ArgSlot {
  std::int8_t word = kNoArg;      // kNoArg: this ABI's call lacks it, and it reads as `constant`
  std::int8_t highWord = kNoArg;  // the upper half of a 64-bit value on a 32-bit ABI
  std::uint8_t shift = 0;         // the word counts units of 1 << shift, as mmap2's offset does
  bool id16 = false;              // a 16-bit user or group id, whose 0xffff means -1
  bool oneWord = false;           // a 64-bit type that this call passes as a `long`
  std::int32_t constant = 0;
};

// It holds no pointer, which would have to be relocated at every start.
struct AbiCall {
  int number;
  char name[32];  // the ABI's own
  Sys id;

  // Of a multiplexer such as socketcall(2): this row applies when (register 0 & mask) == selector.
  std::uint32_t selectorMask = 0;
  std::uint32_t selector = 0;

  // Some words may lie in memory, at the address in register `blockRegister`. Words 0 to 5 are the
  // registers, and word kMaxArgs + N is word N of the block.
  std::int8_t blockRegister = kNoArg;
  std::uint8_t blockWords = 0;

  std::array<ArgSlot, kMaxArgs> slots{};
  std::uint8_t layouts = 0;  // an index into the table's
};

struct AbiTable {
  std::string_view name;
  std::uint32_t auditArch;
  std::uint8_t wordSize;
  std::uint32_t refusedBits;  // numbers with one of these belong to an ABI that we refuse (x32)
  std::span<const AbiCall> calls;  // by number; of one number's rows, the first match applies
  std::span<const StructLayouts> layouts;  // of a Buffer: of one element, such as a 16-bit group id
};

// The native ABI comes first.
std::span<const AbiTable> abiTables();

}  // namespace chaperone
