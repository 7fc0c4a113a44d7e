#include "chaperone/unwinder.h"

#include <dwarf.h>

#include <utility>

#include "runtime/unwind/frame_cursor.h"

namespace chaperone {

struct Unwinder::State {
  State(ModuleCache& cache, const RtIfc& runtime, Inspector& process)
      : modules(cache, runtime, process, ModuleMap::LostFiles::Ignore), cursor(runtime, modules) {}

  ModuleMap modules;
  FrameCursor cursor;
};

Unwinder::Unwinder(Backtracer& files, const RtIfc& runtime, Inspector& process)
    : state_(std::make_unique<State>(files.modules(), runtime, process)) {}

Unwinder::~Unwinder() = default;

void Unwinder::start(ThreadRegisters registers) {
  state_->cursor.start(std::move(registers), false);
}

Unwinder::Step Unwinder::step() { return state_->cursor.step(); }

const ThreadRegisters& Unwinder::registers() const { return state_->cursor.registers(); }

bool Unwinder::isInsideFunction(std::uint64_t address, const ThreadRegisters& thread) {
  const FrameRule* rule = state_->modules.ruleAt(address);
  if (rule == nullptr || rule->frameAddress.empty()) {
    return false;
  }
  const Dwarf_Op& base = rule->frameAddress.front();
  return base.atom != DW_OP_bregx || base.number != thread.stackPointer ||
         base.number2 > thread.wordSize;
}

std::string Unwinder::fileAt(std::uint64_t address) {
  const ModuleMap::Entry* entry = state_->modules.find(address);
  return entry != nullptr && entry->mapping.inode != 0 && entry->mapping.executable
             ? entry->mapping.name
             : "";
}

}  // namespace chaperone
