#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "ghost-emu/cpu/instruction.h"

namespace chaperone::ghost {

struct Cpu;
struct Op;

// Runs one instruction and then calls the next one's handler, as its last act. `op` and `next`
// are the hardware's PC and nPC, which is all that delay slots need.
using Handler = void (*)(Cpu& cpu, Op* op, Op* next, std::uint64_t* registers, std::uint64_t count,
                         char* memory);

// The place of one instruction in the cache.
struct Op {
  Handler handler;
  Instruction instruction;
  std::uint32_t word;
  Op* target;  // of a direct branch
  std::uint64_t address;
  Handler ifUnchanged;  // in writable memory, `handler` compares the word first
};

// One thread's decoded instructions, each decoded when it first runs. Consecutive instructions
// have consecutive Ops, which never move, so that branches can point at each other.
class CodeCache {
 public:
  // `undecoded` is the handler of a fresh Op; `boundary` that of the few after a chunk's last.
  CodeCache(Handler undecoded, Handler boundary) : undecoded_(undecoded), boundary_(boundary) {}

  // Null if `address` was not looked up recently.
  [[nodiscard, gnu::always_inline]] Op* recent(std::uint64_t address) const {
    Op* op = recent_[recentIndex(address)];
    return op != nullptr && op->address == address ? op : nullptr;
  }
  Op* at(std::uint64_t address);

  void invalidate(std::uint64_t start, std::uint64_t end);

  // Forgets everything if the cache has grown too large. No Op may be in use.
  void trim();

 private:
  static constexpr std::size_t kChunkOps = 128;
  static constexpr std::size_t kChunkBytes = kChunkOps * 4;
  static constexpr std::size_t kMaxChunks = 1 << 15;
  static constexpr std::size_t kRecentSize = 4096;

  // A branch that annuls its delay slot steps two past the end, and nPC one further.
  using Chunk = std::array<Op, kChunkOps + 3>;

  static constexpr std::size_t recentIndex(std::uint64_t address) {
    return (address / 4) % kRecentSize;
  }

  Handler undecoded_;
  Handler boundary_;
  std::map<std::uint64_t, Chunk> chunks_;  // by first address
  std::array<Op*, kRecentSize> recent_{};
};

}  // namespace chaperone::ghost
