// The interpreter: a handler for each common instruction, specialised so that it decides nothing
// that the decoder already knew.

#include <sys/mman.h>

#include "ghost-emu/cpu/cpu.h"
#include "ghost-emu/cpu/window_traps.h"

#define GHOST_HANDLER(name) \
  void name(Cpu& cpu, Op* op, Op* next, std::uint64_t* r, std::uint64_t count, char* memory)
#define GHOST_STATE cpu, op, next, r, count, memory

namespace chaperone::ghost {
namespace {

using S64 = std::int64_t;

// Flow of control.

[[gnu::always_inline]] inline void note(Cpu& cpu, Op* op, Op* next) {
  cpu.op = op;
  cpu.next = next;
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

[[gnu::always_inline]] inline void leave(Cpu& cpu, Op* op, Op* next, U64 count) {
  note(cpu, op, next);
  cpu.instructions = count;
}

[[gnu::always_inline]] inline void proceed(Cpu& cpu, Op* next, U64* r, U64 count, char* memory) {
  next->handler(cpu, next, next + 1, r, count + 1, memory);
}

// Every loop passes through here, so this is the one place to look for a reason to stop.
[[gnu::always_inline]] inline GHOST_HANDLER(enter) {
  if (count >= cpu.limit.load(std::memory_order_relaxed)) [[unlikely]] {
    leave(cpu, op, next, count);
  } else {
    op->handler(GHOST_STATE);
  }
}

template <bool annuls>
[[gnu::always_inline]] inline void branchIf(bool isTaken, Cpu& cpu, Op* op, Op* next, U64* r,
                                            U64 count, char* memory) {
  if (isTaken) {
    enter(cpu, next, op->target, r, count + 1, memory);
  } else {
    proceed(cpu, annuls ? next + 1 : next, r, count, memory);
  }
}

template <bool annuls>
[[gnu::noinline]] GHOST_HANDLER(branchOnFlags) {
  const Instruction& in = op->instruction;
  branchIf<annuls>(cpu.codes.holds(in.condition, in.variant), GHOST_STATE);
}

template <class Word, unsigned condition, bool annuls>
GHOST_HANDLER(branchOnComparison) {
  if (cpu.codes.isDifference()) [[likely]] {
    branchIf<annuls>(cpu.codes.compares<Word, condition>(), GHOST_STATE);
  } else {
    branchOnFlags<annuls>(GHOST_STATE);
  }
}

template <unsigned condition, bool annuls>
GHOST_HANDLER(branchOnRegister) {
  branchIf<annuls>(registerHolds(condition, r[op->instruction.rs1]), GHOST_STATE);
}

template <bool annuls>
GHOST_HANDLER(branchOnFloat) {
  branchIf<annuls>(cpu.fpu.holds(op->instruction.condition, op->instruction.variant), GHOST_STATE);
}

GHOST_HANDLER(branchAlways) { enter(cpu, next, op->target, r, count + 1, memory); }

GHOST_HANDLER(branchAtOnce) {
  next = op->target;
  enter(cpu, next, next + 1, r, count + 1, memory);
}

// It has no delay slot, and leaves the condition codes alone.
GHOST_HANDLER(compareAndBranch) {
  const Instruction& in = op->instruction;
  ConditionCodes codes;
  codes.setDifference(r[in.rs1], in.hasImmediate ? signExtend(in.rs2, 5) : r[in.rs2]);
  if (codes.holds(in.condition, in.variant)) {
    next = op->target;
  }
  enter(cpu, next, next + 1, r, count + 1, memory);
}

GHOST_HANDLER(call) {
  r[kO7] = op->address;
  enter(cpu, next, op->target, r, count + 1, memory);
}

template <bool immediate>
[[gnu::always_inline]] inline U64 second(const Op* op, const U64* r) {
  return immediate ? static_cast<U64>(op->instruction.immediate) : r[op->instruction.rs2];
}

[[gnu::always_inline]] inline U64 sum(const Op* op, const U64* r) {
  return r[op->instruction.rs1] +
         (op->instruction.hasImmediate ? second<true>(op, r) : second<false>(op, r));
}

// Brings an indirect jump's target into the cache, and starts the instruction again.
[[gnu::noinline]] GHOST_HANDLER(findTarget) {
  const U64 address = sum(op, r) & cpu.addressMask;
  if (address % 4 != 0) {
    leave(cpu, op, next, count);
    raiseTrap(Trap::Kind::Unaligned, address);
  }
  cpu.code.at(address);
  op->handler(GHOST_STATE);
}

GHOST_HANDLER(jump) {
  if (Op* target = cpu.code.recent(sum(op, r) & cpu.addressMask)) [[likely]] {
    r[op->instruction.destination] = op->address;
    enter(cpu, next, target, r, count + 1, memory);
  } else {
    findTarget(GHOST_STATE);
  }
}

GHOST_HANDLER(trapIf) {
  if (cpu.codes.holds(op->instruction.condition, op->instruction.variant)) {
    cpu.stop = {Trap::Kind::Software, sum(op, r) & 0x7fU};
    leave(cpu, op, next, count + 1);
  } else {
    proceed(cpu, next, r, count, memory);
  }
}

// Windows. The handlers that take a window trap are apart, so that the others save no registers.

[[gnu::always_inline]] inline GHOST_HANDLER(finishSave) {
  const U64 value = sum(op, r);
  r = cpu.windows.save(r);
  r[op->instruction.destination] = value;
  proceed(cpu, next, r, count, memory);
}

[[gnu::always_inline]] inline GHOST_HANDLER(finishRestore) {
  const U64 value = sum(op, r);
  r = cpu.windows.restore(r);
  r[op->instruction.destination] = value;
  proceed(cpu, next, r, count, memory);
}

template <class Word>
[[gnu::noinline]] GHOST_HANDLER(spillAndSave) {
  note(cpu, op, next);
  cpu.windows.prepareSave<Word>();
  r = cpu.windows.registers();
  finishSave(GHOST_STATE);
}

template <class Word>
GHOST_HANDLER(save) {
  if (cpu.windows.overflows()) {
    spillAndSave<Word>(GHOST_STATE);
  } else {
    finishSave(GHOST_STATE);
  }
}

// Starts the instruction again, which then finds its caller's window.
template <class Word>
[[gnu::noinline]] GHOST_HANDLER(fill) {
  note(cpu, op, next);
  cpu.windows.prepareRestore<Word>(next->address);
  r = cpu.windows.registers();
  op->handler(GHOST_STATE);
}

template <class Word>
GHOST_HANDLER(restore) {
  if (cpu.windows.underflows()) {
    fill<Word>(GHOST_STATE);
  } else {
    finishRestore(GHOST_STATE);
  }
}

template <class Word>
GHOST_HANDLER(restoreAndJump) {
  if (cpu.windows.underflows()) {
    fill<Word>(GHOST_STATE);
  } else if (Op* target = cpu.code.recent(static_cast<Word>(sum(op, r)))) [[likely]] {
    enter(cpu, next, target, cpu.windows.restore(r), count + 1, memory);
  } else {
    findTarget(GHOST_STATE);
  }
}

// Arithmetic.

template <Opcode opcode>
[[gnu::always_inline]] inline U64 calculate(Cpu& cpu, U64 a, U64 b) {
  const auto withHighHalf = [&](U64 product) {
    cpu.y = static_cast<U32>(product >> 32U);
    return product;
  };
  // clang-format off
  switch (opcode) {
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::And: return a & b;
    case Opcode::AndNot: return a & ~b;
    case Opcode::Or: return a | b;
    case Opcode::OrNot: return a | ~b;
    case Opcode::Xor: return a ^ b;
    case Opcode::XorNot: return a ^ ~b;
    case Opcode::AddCarry: return a + b + cpu.codes.carry();
    case Opcode::SubCarry: return a - b - cpu.codes.carry();
    case Opcode::MulX: return a * b;
    case Opcode::UMul: return withHighHalf(U64{static_cast<U32>(a)} * static_cast<U32>(b));
    case Opcode::SMul: return withHighHalf(signExtend(a, 32) * signExtend(b, 32));
    case Opcode::Sll: return a << (b % 32);
    case Opcode::Srl: return static_cast<U32>(a) >> (b % 32);
    case Opcode::Sra: return signExtend(a, 32) >> (b % 32);
    case Opcode::SllX: return a << (b % 64);
    case Opcode::SrlX: return a >> (b % 64);
    default: return static_cast<S64>(a) >> (b % 64);
  }
  // clang-format on
}

template <Opcode opcode, bool immediate, bool setsCodes>
GHOST_HANDLER(arithmetic) {
  const U64 left = r[op->instruction.rs1];
  const U64 right = second<immediate>(op, r);
  const U64 result = calculate<opcode>(cpu, left, right);
  r[op->instruction.destination] = result;
  if constexpr (setsCodes && opcode == Opcode::Sub) {
    cpu.codes.setDifference(left, right);
  } else if constexpr (setsCodes && opcode == Opcode::Add) {
    cpu.codes.setSum(left, right);
  } else if constexpr (setsCodes) {
    cpu.codes.setLogical(result);
  }
  proceed(cpu, next, r, count, memory);
}

template <bool immediate>
GHOST_HANDLER(move) {
  r[op->instruction.destination] = second<immediate>(op, r);
  proceed(cpu, next, r, count, memory);
}

GHOST_HANDLER(sethi) {
  r[op->instruction.destination] = static_cast<U32>(op->instruction.immediate);
  proceed(cpu, next, r, count, memory);
}

GHOST_HANDLER(nop) {
  static_cast<void>(op);
  proceed(cpu, next, r, count, memory);
}

template <Opcode opcode, bool immediate>
GHOST_HANDLER(moveIf) {
  const Instruction& in = op->instruction;
  const bool holds = opcode == Opcode::MoveIf ? cpu.codes.holds(in.condition, in.variant)
                                              : registerHolds(in.condition, r[in.rs1]);
  // The program chose a conditional move because a branch would be hard to predict.
  r[op->instruction.destination | (static_cast<int>(holds) - 1)] = second<immediate>(op, r);
  proceed(cpu, next, r, count, memory);
}

GHOST_HANDLER(floatArithmetic) {
  note(cpu, op, next);
  cpu.fpu.compute(op->instruction);
  proceed(cpu, next, r, count, memory);
}

[[gnu::noinline]] GHOST_HANDLER(rare) {
  leave(cpu, op, next, count);
  executeRare(cpu, op->instruction, op->address);
  enter(cpu, next, next + 1, r, count + 1, memory);
}

// Memory. Acquire and release give the total store order that the guest expects.

template <class T>
[[gnu::always_inline]] inline T load(const char* from) {
  return bigEndian(__atomic_load_n(reinterpret_cast<const T*>(from), __ATOMIC_ACQUIRE));
}

template <class T>
[[gnu::always_inline]] inline void store(void* into, U64 value) {
  __atomic_store_n(static_cast<T*>(into), bigEndian(static_cast<T>(value)), __ATOMIC_RELEASE);
}

template <Opcode opcode>
[[gnu::always_inline]] inline void transfer(Cpu& cpu, const Op* op, U64* r, char* place) {
  const unsigned rd = op->instruction.rd;
  // clang-format off
  switch (opcode) {
    case Opcode::LoadU8: r[op->instruction.destination] = load<std::uint8_t>(place); break;
    case Opcode::LoadS8: r[op->instruction.destination] = signExtend(load<std::uint8_t>(place), 8); break;
    case Opcode::LoadU16: r[op->instruction.destination] = load<std::uint16_t>(place); break;
    case Opcode::LoadS16: r[op->instruction.destination] = signExtend(load<std::uint16_t>(place), 16); break;
    case Opcode::LoadU32: r[op->instruction.destination] = load<U32>(place); break;
    case Opcode::LoadS32: r[op->instruction.destination] = signExtend(load<U32>(place), 32); break;
    case Opcode::Load64: r[op->instruction.destination] = load<U64>(place); break;
    case Opcode::LoadSingle: cpu.fpu.setSingle(rd, load<U32>(place)); break;
    case Opcode::LoadDouble: cpu.fpu.wide(rd) = load<U64>(place); break;
    case Opcode::Store8: store<std::uint8_t>(place, r[rd]); break;
    case Opcode::Store16: store<std::uint16_t>(place, r[rd]); break;
    case Opcode::Store32: store<U32>(place, r[rd]); break;
    case Opcode::Store64: store<U64>(place, r[rd]); break;
    case Opcode::StoreSingle: store<U32>(place, cpu.fpu.single(rd)); break;
    case Opcode::StoreDouble: store<U64>(place, cpu.fpu.wide(rd)); break;
    case Opcode::StorePair: store<U64>(place, r[rd] << 32U | static_cast<U32>(r[rd + 1])); break;
    default: {
      const U64 pair = load<U64>(place);
      r[op->instruction.destination] = pair >> 32U;
      r[rd + 1] = static_cast<U32>(pair);
    }
  }
  // clang-format on
}

// One test covers both the alignment and the bounds of the guest's memory.
template <Opcode opcode, U64 size, bool immediate>
GHOST_HANDLER(access) {
  const U64 address = (r[op->instruction.rs1] + second<immediate>(op, r)) & cpu.addressMask;
  if ((address & (~(kSpaceSize64 - 1) | (size - 1))) != 0) [[unlikely]] {
    rare(GHOST_STATE);
  } else {
    note(cpu, op, next);
    transfer<opcode>(cpu, op, r, memory + address);
    proceed(cpu, next, r, count, memory);
  }
}

// The string functions read ahead with this. Cpu::run() forgives the fault.
GHOST_HANDLER(loadThroughAsi) {
  if (cpu.asi == kAsiNoFault) {
    access<Opcode::Load64, 8, true>(GHOST_STATE);
  } else {
    rare(GHOST_STATE);
  }
}

// The manual asks for a flush after code is written, but __builtin___clear_cache() makes none.
GHOST_HANDLER(runIfUnchanged) {
  note(cpu, op, next);
  (load<U32>(memory + op->address) == op->word ? op->ifUnchanged : decodeAndRun)(GHOST_STATE);
}

// The choice of a handler.

template <Opcode opcode, bool setsCodes = false>
Handler pickArithmetic(const Instruction& in) {
  if constexpr (!setsCodes) {
    if (in.setsCodes) {
      return rare;
    }
  }
  return in.hasImmediate ? arithmetic<opcode, true, setsCodes>
                         : arithmetic<opcode, false, setsCodes>;
}

template <Opcode opcode>
Handler pickWithCodes(const Instruction& in) {
  return in.setsCodes ? pickArithmetic<opcode, true>(in) : pickArithmetic<opcode>(in);
}

template <Opcode opcode, U64 size>
Handler pickAccess(const Instruction& in) {
  if (in.isAlternate && in.hasImmediate) {
    return opcode == Opcode::Load64 ? loadThroughAsi : rare;
  }
  if (in.isAlternate && (in.variant != kAsiNoFault || opcode >= Opcode::Store8)) {
    return rare;
  }
  return in.hasImmediate ? access<opcode, size, true> : access<opcode, size, false>;
}

template <bool annuls, unsigned... conditions>
Handler pickComparison(const Instruction& in) {
  Handler found = branchOnFlags<annuls>;
  const auto consider = [&](unsigned condition, Handler onIcc, Handler onXcc) {
    if (condition == in.condition) {
      found = in.variant == 0 ? onIcc : onXcc;
    }
  };
  (consider(conditions, branchOnComparison<U32, conditions, annuls>,
            branchOnComparison<U64, conditions, annuls>),
   ...);
  return found;
}

template <bool annuls>
Handler pickBranch(const Instruction& in) {
  if (in.opcode == Opcode::BranchRegister) {
    constexpr std::array<Handler, 8> kByCondition{rare,
                                                  branchOnRegister<1, annuls>,
                                                  branchOnRegister<2, annuls>,
                                                  branchOnRegister<3, annuls>,
                                                  rare,
                                                  branchOnRegister<5, annuls>,
                                                  branchOnRegister<6, annuls>,
                                                  branchOnRegister<7, annuls>};
    return kByCondition[in.condition];
  }
  if (in.condition == ConditionCodes::kAlways) {
    return annuls ? branchAtOnce : branchAlways;
  }
  if (in.opcode == Opcode::BranchFloat) {
    return branchOnFloat<annuls>;
  }
  return pickComparison<annuls, 1, 2, 3, 4, 5, 9, 10, 11, 12, 13>(in);
}

Handler pickHandler(const Instruction& in, bool is64) {
  using enum Opcode;
  if (in.opcode == Or && in.rs1 == 0 && !in.setsCodes) {
    return in.hasImmediate ? move<true> : move<false>;
  }
  // clang-format off
  switch (in.opcode) {
    case Nop: return nop;
    case Sethi: return sethi;
    case Call: return call;
    case Branch:
    case BranchRegister:
    case BranchFloat: return in.annuls ? pickBranch<true>(in) : pickBranch<false>(in);
    case CompareBranch: return compareAndBranch;
    case Jump: return jump;
    case Trap: return trapIf;
    case Return: return is64 ? restoreAndJump<U64> : restoreAndJump<U32>;
    case Save: return is64 ? save<U64> : save<U32>;
    case Restore: return is64 ? restore<U64> : restore<U32>;
    case Add: return pickWithCodes<Add>(in);
    case Sub: return pickWithCodes<Sub>(in);
    case And: return pickWithCodes<And>(in);
    case AndNot: return pickWithCodes<AndNot>(in);
    case Or: return pickWithCodes<Or>(in);
    case Xor: return pickWithCodes<Xor>(in);
    case OrNot: return pickArithmetic<OrNot>(in);
    case XorNot: return pickArithmetic<XorNot>(in);
    case AddCarry: return pickArithmetic<AddCarry>(in);
    case SubCarry: return pickArithmetic<SubCarry>(in);
    case MulX: return pickArithmetic<MulX>(in);
    case UMul: return pickArithmetic<UMul>(in);
    case SMul: return pickArithmetic<SMul>(in);
    case Sll: return pickArithmetic<Sll>(in);
    case Srl: return pickArithmetic<Srl>(in);
    case Sra: return pickArithmetic<Sra>(in);
    case SllX: return pickArithmetic<SllX>(in);
    case SrlX: return pickArithmetic<SrlX>(in);
    case SraX: return pickArithmetic<SraX>(in);
    case MoveIf: return in.hasImmediate ? moveIf<MoveIf, true> : moveIf<MoveIf, false>;
    case MoveIfRegister: return in.hasImmediate ? moveIf<MoveIfRegister, true> : moveIf<MoveIfRegister, false>;
    case FloatArithmetic: return floatArithmetic;
    case LoadU8: return pickAccess<LoadU8, 1>(in);
    case LoadS8: return pickAccess<LoadS8, 1>(in);
    case LoadU16: return pickAccess<LoadU16, 2>(in);
    case LoadS16: return pickAccess<LoadS16, 2>(in);
    case LoadU32: return pickAccess<LoadU32, 4>(in);
    case LoadS32: return pickAccess<LoadS32, 4>(in);
    case Load64: return pickAccess<Load64, 8>(in);
    case LoadPair: return pickAccess<LoadPair, 8>(in);
    case LoadSingle: return pickAccess<LoadSingle, 4>(in);
    case LoadDouble: return pickAccess<LoadDouble, 8>(in);
    case Store8: return pickAccess<Store8, 1>(in);
    case Store16: return pickAccess<Store16, 2>(in);
    case Store32: return pickAccess<Store32, 4>(in);
    case Store64: return pickAccess<Store64, 8>(in);
    case StorePair: return pickAccess<StorePair, 8>(in);
    case StoreSingle: return pickAccess<StoreSingle, 4>(in);
    case StoreDouble: return pickAccess<StoreDouble, 8>(in);
    default: return rare;
  }
  // clang-format on
}

[[gnu::noinline]] void prepare(Cpu& cpu, Op& op) {
  if (pageDown(op.address) != cpu.lastCodePage) {
    const std::optional<Region> region = cpu.memory->regionAt(op.address);
    if (!region || (region->protection & PROT_EXEC) == 0) {
      raiseTrap(Trap::Kind::PageFault, op.address);
    }
    cpu.lastCodePage = pageDown(op.address);
    cpu.lastCodePageIsWritable = (region->protection & PROT_WRITE) != 0;
  }
  op.word = load<U32>(cpu.memory->base() + op.address);
  const Instruction in = op.instruction = decode(op.word);
  if (in.opcode >= Opcode::Call && in.opcode <= Opcode::BranchFloat) {
    op.target = cpu.code.at((op.address + in.immediate) & cpu.addressMask);
  }
  op.ifUnchanged = pickHandler(in, cpu.memory->is64());
  op.handler = cpu.lastCodePageIsWritable ? runIfUnchanged : op.ifUnchanged;
}

}  // namespace

GHOST_HANDLER(decodeAndRun) {
  leave(cpu, op, next, count);
  prepare(cpu, *op);
  op->handler(GHOST_STATE);
}

GHOST_HANDLER(crossBoundary) {
  if (op->target == nullptr) [[unlikely]] {
    op->target = cpu.code.at(op->address & cpu.addressMask);
  }
  enter(cpu, op->target, next == op + 1 ? op->target + 1 : next, r, count, memory);
}

}  // namespace chaperone::ghost
