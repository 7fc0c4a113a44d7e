// A thread's state in the guest's memory: the three signal frames of a 64-bit SPARC kernel, and
// the ucontext of its two context traps. libgcc's unwinder knows these offsets too.

#include "ghost-emu/kernel/guest_thread.h"

namespace chaperone::ghost {
namespace {

constexpr std::size_t kInfoSize = 128;
constexpr std::size_t kFpuSize = 280;
constexpr int kSavedRegisters = 16;  // globals and outs

// Offsets; 0 where a frame has no such part.
struct FrameLayout {
  std::size_t info;
  std::size_t registers;
  std::size_t fpuPointer;
  std::size_t stack;
  std::size_t mask;
  std::size_t maskHighHalf;
  std::size_t highHalves;  // of a 32-bit program's registers, after their size; then %asi
  std::size_t size;
};

constexpr FrameLayout kFrame64{192, 320, 480, 488, 512, 0, 0, 528};
constexpr FrameLayout kInfoFrame32{96, 224, 312, 324, 304, 308, 336, 416};
constexpr FrameLayout kPlainFrame32{0, 96, 180, 0, 176, 192, 196, 272};

constexpr U64 kV8PlusPsr = 0xff00'0000;
constexpr U64 kHighHalvesSize = 68;

constexpr std::size_t kContextMask = 0x10;
constexpr std::size_t kContextRegisters = 0x20;
constexpr std::size_t kContextFpu = 0xd0;
constexpr std::size_t kContextHasFpu = 0x1f2;
constexpr std::size_t kContextSize = 0x200;

const FrameLayout& layoutFor(const Cpu& cpu, bool hasInfo) {
  if (cpu.memory->is64()) {
    return kFrame64;
  }
  return hasInfo ? kInfoFrame32 : kPlainFrame32;
}

U64 trapState(const Cpu& cpu) { return U64{cpu.codes.ccr()} << 32U | U64{cpu.asi} << 24U; }

void setTrapState(Cpu& cpu, U64 state) {
  cpu.codes.setCcr(state >> 32U);
  cpu.asi = static_cast<std::uint8_t>(state >> 24U);
}

std::optional<Packed> readPacked(const Cpu& cpu, U64 address, std::size_t size) {
  std::string bytes(size, '\0');
  if (address % 8 != 0 || !cpu.memory->read(address, bytes.data(), size)) {
    return std::nullopt;
  }
  return Packed(cpu.memory->wordSize(), std::move(bytes));
}

void putRegisters(Packed& frame, const FrameLayout& layout, const Cpu& cpu) {
  const bool is64 = cpu.memory->is64();
  frame.at(layout.registers);
  if (!is64) {
    const U64 ccr = cpu.codes.ccr();
    frame.put(4, kV8PlusPsr | (ccr & 0xfU) << 20U | (ccr >> 4U) << 16U);
    frame.put(4, cpu.pc).put(4, cpu.npc).put(4, cpu.y);
  }
  for (int i = 0; i < kSavedRegisters; ++i) {
    frame.putWord(cpu.reg(i));
  }
  if (is64) {
    frame.put(8, trapState(cpu)).put(8, cpu.pc).put(8, cpu.npc).put(4, cpu.y);
    return;
  }
  frame.at(layout.highHalves).put(4, kHighHalvesSize);
  for (int i = 0; i < kSavedRegisters; ++i) {
    frame.put(4, cpu.reg(i) >> 32U);
  }
  frame.put(4, cpu.asi);
}

void takeRegisters(Packed& frame, const FrameLayout& layout, Cpu& cpu) {
  const bool is64 = cpu.memory->is64();
  const std::size_t wordSize = cpu.memory->wordSize();
  frame.at(layout.registers + (is64 ? 0 : 16) + wordSize);
  for (int i = 1; i < kSavedRegisters; ++i) {
    cpu.reg(i) = frame.takeWord();
  }
  if (is64) {
    setTrapState(cpu, frame.take(8));
  } else {
    frame.at(layout.highHalves + 8);
    for (int i = 1; i < kSavedRegisters; ++i) {
      cpu.reg(i) |= frame.take(4) << 32U;
    }
    cpu.asi = static_cast<std::uint8_t>(frame.take(4));
    const U64 psr = frame.at(layout.registers).take(4);
    cpu.codes.setCcr(((psr >> 20U) & 0xfU) | ((psr >> 16U) & 0xfU) << 4U);
  }
  cpu.pc = frame.takeWord();
  cpu.npc = frame.takeWord();
  cpu.y = static_cast<std::uint32_t>(frame.take(4));
}

void takeFloatRegisters(Packed& packed, Fpu& fpu) {
  for (U64& value : fpu.doubles) {
    value = packed.take(8);
  }
  fpu.setFsr(packed.take(8));
}

}  // namespace

void putSignalSet(Packed& packed, SignalSet set, std::size_t wordSize) {
  const SignalSet bits = guestSignals(set);
  packed.putWord(bits);
  if (wordSize == 4) {
    packed.putWord(bits >> 32U);
  }
}

SignalSet takeSignalSet(Packed& packed, std::size_t wordSize) {
  const SignalSet first = packed.takeWord();
  return hostSignals(wordSize == 4 ? first | packed.takeWord() << 32U : first);
}

Packed packSignalInfo(const siginfo_t& info, std::size_t wordSize) {
  Packed packed(wordSize);
  const int signal = info.si_signo;
  packed.put(4, guestSignal(signal)).put(4, guestErrno(info.si_errno)).put(4, info.si_code);
  packed.at(wordSize == 8 ? 16 : 12);
  const bool hasOwnForm = info.si_code > 0 && info.si_code != SI_KERNEL;
  if (!hasOwnForm) {
    // A timer's id and overrun count are in the places of the sender's ids.
    packed.put(4, info.si_pid).put(4, info.si_uid).putWord(reinterpret_cast<U64>(info.si_ptr));
  } else if (signal == SIGCHLD) {
    packed.put(4, info.si_pid).put(4, info.si_uid);
    packed.put(4, info.si_code == CLD_EXITED ? info.si_status : guestSignal(info.si_status));
    packed.putWord(info.si_utime).putWord(info.si_stime);
  } else if (signal == SIGIO || signal >= 32) {
    packed.put(4, info.si_band).put(4, info.si_fd);
  } else if (signal != SIGSYS) {  // whose address would be one of ours
    packed.putWord(reinterpret_cast<U64>(info.si_addr));
  }
  packed.at(kInfoSize);
  return packed;
}

bool pushSignalFrame(GuestThread& thread, const siginfo_t& info, const SignalAction& action) {
  Cpu& cpu = thread.cpu;
  const std::size_t wordSize = cpu.memory->wordSize();
  const FrameLayout& layout = layoutFor(cpu, (action.flags & SignalAction::kWantsInfo) != 0);
  const AlternateStack& alternate = thread.alternateStack;
  const bool wasOnAlternate = alternate.holds(thread.stackAddress());
  const bool switches =
      (action.flags & SignalAction::kOnStack) != 0 && alternate.size != 0 && !wasOnAlternate;
  const U64 top = switches ? alternate.start + alternate.size : thread.stackAddress();
  const U64 start = (top - layout.size - kFpuSize) & ~U64{15};
  if ((wasOnAlternate && !alternate.holds(start)) || action.handler % 4 != 0) {
    return false;
  }
  // When the stack has overflowed, its last frames are lost; the handler can still run elsewhere.
  cpu.windows.flushAll(cpu.pc);

  Packed frame(wordSize);
  for (int i = kL0; i <= kI7; ++i) {
    frame.putWord(cpu.reg(i));
  }
  if (layout.info != 0) {
    frame.at(layout.info).putBytes(packSignalInfo(info, wordSize).bytes());
    frame.at(layout.stack).putWord(alternate.start);
    frame.put(4, alternate.size == 0 ? SS_DISABLE : 0).putWord(alternate.size);
  }
  putRegisters(frame, layout, cpu);
  const SignalSet mask = guestSignals(thread.inbox.mask());
  frame.at(layout.mask).putWord(mask);
  if (layout.maskHighHalf != 0) {
    frame.at(layout.maskHighHalf).putWord(mask >> 32U);
  }
  frame.at(layout.fpuPointer).putWord(start + layout.size).at(layout.size);
  for (const U64 value : cpu.fpu.doubles) {
    frame.put(8, value);
  }
  frame.put(8, cpu.fpu.fsr()).put(8, cpu.fpu.gsr).put(8, cpu.fpu.fprs);
  if (!cpu.memory->write(start, frame.bytes().data(), frame.bytes().size())) {
    return false;
  }

  cpu.reg(kO0) = guestSignal(info.si_signo);
  cpu.reg(kO1) = start + (layout.info != 0 ? layout.info : layout.registers);
  cpu.reg(kO2) = start + (wordSize == 8 ? layout.info : layout.registers);
  cpu.reg(kSp) = start - cpu.windows.stackBias();
  cpu.reg(kO7) = action.restorer;
  cpu.jumpTo(action.handler);
  return true;
}

bool popSignalFrame(GuestThread& thread, bool hasInfo) {
  Cpu& cpu = thread.cpu;
  const FrameLayout& layout = layoutFor(cpu, hasInfo);
  std::optional<Packed> frame = readPacked(cpu, thread.stackAddress(), layout.size);
  if (!frame || !cpu.windows.flush()) {
    return false;
  }
  if (const U64 address = frame->at(layout.fpuPointer).takeWord(); address != 0) {
    std::optional<Packed> saved = readPacked(cpu, address, kFpuSize);
    if (!saved) {
      return false;
    }
    takeFloatRegisters(*saved, cpu.fpu);
    cpu.fpu.gsr = saved->take(8);
    cpu.fpu.fprs = saved->take(8) & 7U;
  }
  takeRegisters(*frame, layout, cpu);
  SignalSet mask = frame->at(layout.mask).takeWord();
  if (layout.maskHighHalf != 0) {
    mask |= frame->at(layout.maskHighHalf).takeWord() << 32U;
  }
  thread.inbox.setMask(hostSignals(mask));
  return (cpu.pc | cpu.npc) % 4 == 0 && cpu.windows.reload(cpu.pc);
}

bool getContext(GuestThread& thread) {
  Cpu& cpu = thread.cpu;
  if (!cpu.windows.flushAll(cpu.pc)) {
    return false;
  }
  cpu.advance();
  Packed context(8);
  putSignalSet(context.at(kContextMask), thread.inbox.mask(), 8);
  context.at(kContextRegisters).put(8, trapState(cpu)).put(8, cpu.pc).put(8, cpu.npc).put(8, cpu.y);
  for (int i = kG1; i < kSavedRegisters; ++i) {
    context.put(8, cpu.reg(i));
  }
  context.put(8, cpu.reg(kFp)).put(8, cpu.reg(kI7)).at(kContextSize);
  return cpu.memory->write(cpu.reg(kO0), context.bytes().data(), kContextSize);
}

bool setContext(GuestThread& thread) {
  Cpu& cpu = thread.cpu;
  std::optional<Packed> context = readPacked(cpu, cpu.reg(kO0), kContextSize);
  if (!context || !cpu.windows.flushAll(cpu.pc)) {
    return false;
  }
  if (cpu.reg(kO1) != 0) {
    thread.inbox.setMask(takeSignalSet(context->at(kContextMask), 8));
  }
  if (context->at(kContextHasFpu).take(1) != 0) {
    takeFloatRegisters(context->at(kContextFpu), cpu.fpu);
    cpu.fpu.fprs = context->take(8) & 7U;
    cpu.fpu.gsr = context->take(8);
  }
  setTrapState(cpu, context->at(kContextRegisters).take(8));
  cpu.pc = context->take(8);
  cpu.npc = context->take(8);
  cpu.y = static_cast<std::uint32_t>(context->take(8));
  for (int i = kG1; i < kSavedRegisters; ++i) {
    const U64 value = context->take(8);
    if (i != kG7) {  // the thread pointer
      cpu.reg(i) = value;
    }
  }
  const U64 framePointer = context->take(8);
  return (cpu.pc | cpu.npc) % 4 == 0 &&
         cpu.windows.relink(framePointer, context->take(8), cpu.pc) && cpu.windows.reload(cpu.pc);
}

}  // namespace chaperone::ghost
