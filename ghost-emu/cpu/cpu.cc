#include "ghost-emu/cpu/cpu.h"

#include "ghost-emu/memory/fault_scope.h"

namespace chaperone::ghost {
namespace {

// Bounds our own stack where the compiler makes no jumps of the handlers' last calls.
constexpr std::uint64_t kSliceInstructions = 4096;
constexpr std::size_t kMaxChangedRanges = 256;

}  // namespace

void raiseTrap(Trap::Kind kind, std::uint64_t detail) { throw Trap{kind, detail}; }

Cpu::Cpu(AddressSpace& space, unsigned windowCount, std::size_t thread)
    : addressMask(space.wordMask()),
      memory(&space),
      windows(space, windowCount, thread),
      code(decodeAndRun, crossBoundary) {
  memory->watch(*this);
}

Cpu::~Cpu() { memory->forget(*this); }

void Cpu::interrupt() {
  isInterrupted_ = true;
  limit = 0;
}

void Cpu::codeChanged(std::uint64_t start, std::uint64_t end) {
  if (changedCode_.size() < kMaxChangedRanges) {
    changedCode_.emplace_back(start, end);
  } else {
    changedCode_.back() = {0, memory->size()};
  }
  hasChangedCode_ = true;
  limit = 0;
}

void Cpu::dropChangedCode() {
  const std::scoped_lock lock(memory->mutex());
  for (const auto& [start, end] : changedCode_) {
    code.invalidate(start, end);
  }
  changedCode_.clear();
  hasChangedCode_ = false;
  lastCodePage = 1;
}

Trap Cpu::runSlices() {
  for (stop = {}; stop.kind == Trap::Kind::Interrupt;) {
    limit = instructions + kSliceInstructions;
    if (hasChangedCode_) {
      dropChangedCode();
    }
    code.trim();
    op = code.at(pc);
    next = code.at(npc);
    if (isInterrupted_ && isInterrupted_.exchange(false)) {
      break;
    }
    op->handler(*this, op, next, windows.registers(), instructions, memory->base());
    pc = op->address & addressMask;
    npc = next->address & addressMask;
  }
  return stop;
}

Trap Cpu::runUntilFault() {
  fpu.resume();
  FaultScope scope(memory->base(), memory->size() + AddressSpace::kGuardSize);
  if (sigsetjmp(scope.landing, 0) != 0) {
    return {scope.signal() == SIGBUS ? Trap::Kind::BusError : Trap::Kind::PageFault,
            scope.address()};
  }
  try {
    return runSlices();
  } catch (const Trap& trap) {
    return trap;
  }
}

Trap Cpu::run() {
  while (true) {
    const Trap trap = runUntilFault();
    pc = op->address & addressMask;
    npc = next->address & addressMask;
    const bool isFault = trap.kind == Trap::Kind::PageFault || trap.kind == Trap::Kind::BusError;
    if (!isFault || op->handler == decodeAndRun || !isNoFaultLoad(*this, op->instruction)) {
      return trap;
    }
    executeAccess(*this, op->instruction);
    advance();
  }
}

}  // namespace chaperone::ghost
