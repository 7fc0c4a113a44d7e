// Every load and store in full: other address spaces, atomics, and the traps.

#include "ghost-emu/cpu/cpu.h"

namespace chaperone::ghost {
namespace {

constexpr unsigned kAsiSecondary = 0x01;
constexpr unsigned kAsiLittle = 0x08;
constexpr unsigned kAsiShort8 = 0xd0;
constexpr unsigned kAsiShort16 = 0xd2;
constexpr unsigned kAsiBlockCommit = 0xe0;
constexpr unsigned kAsiBlock = 0xf0;
constexpr unsigned kBlockDoubles = 8;

unsigned asiOf(const Cpu& cpu, const Instruction& in) {
  if (!in.isAlternate) {
    return kAsiPrimary;
  }
  return in.hasImmediate ? cpu.asi : in.variant;
}

// One instruction's way to memory.
class Access {
 public:
  Access(const Cpu& cpu, const Instruction& in, U64 address)
      : memory_(cpu.memory), address_(address & cpu.addressMask), asi_(asiOf(cpu, in)) {
    if (asi_ < kAsiPrimary) {
      raiseTrap(Trap::Kind::PrivilegedInstruction);
    }
    const bool isDouble = in.opcode == Opcode::LoadDouble || in.opcode == Opcode::StoreDouble;
    const bool isForDoubles = isBlock() || space() == kAsiShort8 || space() == kAsiShort16;
    const bool isKnown = space() == kAsiPrimary ||
                         (space() == kAsiNoFault && in.opcode < Opcode::Store8) ||
                         (isDouble && isForDoubles);
    if (!isKnown) {
      raiseTrap(Trap::Kind::PageFault, address_);
    }
  }

  // In user mode the secondary space is the primary one.
  [[nodiscard]] unsigned space() const { return asi_ & ~(kAsiSecondary | kAsiLittle); }
  [[nodiscard]] bool isBlock() const { return space() == kAsiBlock || space() == kAsiBlockCommit; }

  void requireAlignment(U64 alignment) const {
    if (address_ % alignment != 0) {
      raiseTrap(Trap::Kind::Unaligned, address_);
    }
  }

  template <class T>
  [[nodiscard]] T load(U64 offset = 0) const {
    requireAlignment(sizeof(T));
    T value = 0;
    if (space() != kAsiNoFault) {
      value = __atomic_load_n(place<T>(offset), __ATOMIC_ACQUIRE);
    } else if (!memory_->read(address_ + offset, &value, sizeof value)) {
      value = 0;
    }
    return ordered(value);
  }

  template <class T>
  void store(U64 value, U64 offset = 0) const {
    __atomic_store_n(place<T>(offset), ordered(static_cast<T>(value)), __ATOMIC_RELEASE);
  }

  template <class T>
  [[nodiscard]] T exchange(U64 value) const {
    return ordered(
        __atomic_exchange_n(place<T>(0), ordered(static_cast<T>(value)), __ATOMIC_SEQ_CST));
  }

  template <class T>
  [[nodiscard]] T compareAndSwap(U64 expected, U64 value) const {
    T found = ordered(static_cast<T>(expected));
    __atomic_compare_exchange_n(place<T>(0), &found, ordered(static_cast<T>(value)), false,
                                __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return ordered(found);
  }

  // Linux completes a floating-point access that is only aligned to a word.
  [[nodiscard]] U64 loadDouble(U64 offset) const {
    if (address_ % 8 == 0) {
      return load<U64>(offset);
    }
    return U64{load<U32>(offset + highHalf())} << 32U | load<U32>(offset + 4 - highHalf());
  }

  void storeDouble(U64 value, U64 offset) const {
    if (address_ % 8 == 0) {
      store<U64>(value, offset);
    } else {
      store<U32>(value >> 32U, offset + highHalf());
      store<U32>(value, offset + 4 - highHalf());
    }
  }

 private:
  [[nodiscard]] U64 highHalf() const { return (asi_ & kAsiLittle) != 0 ? 4 : 0; }

  template <class T>
  [[nodiscard]] T ordered(T value) const {
    return (asi_ & kAsiLittle) != 0 ? value : bigEndian(value);
  }

  template <class T>
  [[nodiscard]] T* place(U64 offset) const {
    requireAlignment(sizeof(T));
    if (!memory_->contains(address_, offset + sizeof(T))) {
      raiseTrap(Trap::Kind::PageFault, address_);
    }
    return reinterpret_cast<T*>(memory_->base() + address_ + offset);
  }

  const AddressSpace* memory_;
  U64 address_;
  unsigned asi_;
};

void transferDoubles(Cpu& cpu, const Instruction& in, const Access& access) {
  const bool loads = in.opcode < Opcode::Store8;
  const unsigned first = Fpu::doubleIndex(in.rd);
  U64& only = cpu.fpu.doubles[first];
  if (access.space() == kAsiShort8 || access.space() == kAsiShort16) {
    const bool isByte = access.space() == kAsiShort8;
    if (loads) {
      only = isByte ? access.load<std::uint8_t>() : access.load<std::uint16_t>();
    } else if (isByte) {
      access.store<std::uint8_t>(only);
    } else {
      access.store<std::uint16_t>(only);
    }
    return;
  }
  unsigned count = in.opcode == Opcode::LoadQuad || in.opcode == Opcode::StoreQuad ? 2 : 1;
  if (access.isBlock()) {
    count = kBlockDoubles;
    access.requireAlignment(kBlockDoubles * 8);
  }
  if (first % count != 0) {
    raiseTrap(Trap::Kind::IllegalInstruction);
  }
  for (unsigned i = 0; i < count; ++i) {
    if (loads) {
      cpu.fpu.doubles[first + i] = access.loadDouble(i * 8);
    } else {
      access.storeDouble(cpu.fpu.doubles[first + i], i * 8);
    }
  }
}

void transferFsr(Cpu& cpu, const Instruction& in, const Access& access) {
  const U64 fsr = cpu.fpu.fsr();
  if (in.opcode == Opcode::LoadFsr) {
    cpu.fpu.setFsr(in.rd == 1 ? access.load<U64>() : (fsr & ~U64{UINT32_MAX}) | access.load<U32>());
  } else if (in.rd == 1) {
    access.store<U64>(fsr);
  } else {
    access.store<U32>(fsr);
  }
}

}  // namespace

bool isNoFaultLoad(const Cpu& cpu, const Instruction& instruction) {
  return instruction.opcode >= Opcode::LoadU8 && instruction.opcode <= Opcode::LoadDouble &&
         asiOf(cpu, instruction) == kAsiNoFault;
}

void executeAccess(Cpu& cpu, const Instruction& instruction) {
  using enum Opcode;
  const Instruction& in = instruction;
  const Access access(cpu, in,
                      cpu.reg(in.rs1) + (in.opcode >= CompareSwap32 ? 0 : cpu.secondOperand(in)));
  const U64 value = cpu.reg(in.rd);
  const auto result = [&](U64 loaded) { cpu.setDestination(in, loaded); };
  // clang-format off
  switch (in.opcode) {
    case LoadU8: result(access.load<std::uint8_t>()); break;
    case LoadS8: result(signExtend(access.load<std::uint8_t>(), 8)); break;
    case LoadU16: result(access.load<std::uint16_t>()); break;
    case LoadS16: result(signExtend(access.load<std::uint16_t>(), 16)); break;
    case LoadU32: result(access.load<U32>()); break;
    case LoadS32: result(signExtend(access.load<U32>(), 32)); break;
    case Load64: result(access.load<U64>()); break;
    case LoadSingle: cpu.fpu.setSingle(in.rd, access.load<U32>()); break;
    case Store8: access.store<std::uint8_t>(value); break;
    case Store16: access.store<std::uint16_t>(value); break;
    case Store32: access.store<U32>(value); break;
    case Store64: access.store<U64>(value); break;
    case StoreSingle: access.store<U32>(cpu.fpu.single(in.rd)); break;
    case TestAndSet: result(access.exchange<std::uint8_t>(0xff)); break;
    case Swap: result(access.exchange<U32>(value)); break;
    case CompareSwap32: result(access.compareAndSwap<U32>(cpu.reg(in.rs2), value)); break;
    case CompareSwap64: result(access.compareAndSwap<U64>(cpu.reg(in.rs2), value)); break;
    case LoadPair:
      access.requireAlignment(8);
      result(access.load<U32>());
      cpu.reg(in.rd + 1) = access.load<U32>(4);
      break;
    case StorePair:
      access.requireAlignment(8);
      access.store<U32>(value);
      access.store<U32>(cpu.reg(in.rd + 1), 4);
      break;
    case LoadFsr:
    case StoreFsr: transferFsr(cpu, in, access); break;
    default: transferDoubles(cpu, in, access);
  }
  // clang-format on
}

}  // namespace chaperone::ghost
