#include "unwinder.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

namespace chaperone::shred {
namespace {

// What start-up code pushes before its first call. No frame that could hold a stack is this small.
constexpr std::uint64_t kEntryFrameSize = 64;

constexpr int kMostFrames = 100'000;
constexpr std::size_t kWindowSize = 8192;
constexpr std::uint64_t kLargestImage = 1 << 20;
constexpr std::size_t kMostImages = 8;

std::uint64_t cut(std::uint64_t value, const ThreadRegisters& registers) {
  return registers.wordSize == sizeof(std::uint32_t) ? static_cast<std::uint32_t>(value) : value;
}

std::uint64_t stackPointerOf(const ThreadRegisters& registers) {
  return registers.values.at(registers.stackPointer);
}

}  // namespace

std::optional<std::uint64_t> Unwinder::findLowestInUse(ThreadRegisters registers,
                                                       MemoryRange stack) {
  window_.clear();
  fileWithoutTables_.clear();
  std::uint64_t lowest = stackPointerOf(registers);
  bool isReturnAddress = false;
  for (int depth = 0; depth < kMostFrames; ++depth) {
    const std::uint64_t pointer = stackPointerOf(registers);
    if (pointer + kEntryFrameSize >= stack.end && pointer <= stack.end + kEntryFrameSize) {
      const bool isOnStack = lowest >= stack.begin + registers.redZone && lowest <= pointer;
      return isOnStack ? std::optional(std::min(lowest, stack.end) - registers.redZone)
                       : std::nullopt;
    }
    const FrameTable::Frame frame = isReturnAddress ? frameReturnedTo(registers.programCounter)
                                                    : frameAt(registers.programCounter);
    bool isSignalFrame = false;
    const int returnColumn =
        frame ? dwarf_frame_info(frame.get(), nullptr, nullptr, &isSignalFrame) : -1;
    std::optional<ThreadRegisters> caller =
        returnColumn >= 0 ? callerOf(registers, frame.get(), returnColumn) : std::nullopt;
    if (!caller) {
      for (const Module& module : modules_) {
        if (!frame && module.mapping.inode != 0 && module.mapping.executable &&
            module.mapping.range.contains(registers.programCounter)) {
          fileWithoutTables_ = module.mapping.name;
        }
      }
      return std::nullopt;
    }
    const std::uint64_t next = stackPointerOf(*caller);
    if (next < pointer || (!stack.contains(pointer) && stack.contains(next))) {
      // A handler may run on an alternate stack. Any other switch hides the switcher's own frame.
      if (!isSignalFrame) {
        return std::nullopt;
      }
      lowest = stack.contains(lowest) ? std::min(lowest, next) : next;
    }
    registers = std::move(*caller);
    isReturnAddress = !isSignalFrame;
  }
  return std::nullopt;
}

bool Unwinder::isInsideFunction(std::uint64_t address, const ThreadRegisters& registers) {
  const FrameTable::Frame frame =
      kAllMemory.contains(address) ? frameAt(address) : FrameTable::Frame{nullptr, nullptr};
  Dwarf_Op* rule = nullptr;
  std::size_t length = 0;
  return frame && dwarf_frame_cfa(frame.get(), &rule, &length) == 0 && length > 0 &&
         (rule->atom != DW_OP_bregx || rule->number != registers.stackPointer ||
          rule->number2 > registers.wordSize);
}

// A call may be its function's last instruction, but no call precedes a handler's way back.
FrameTable::Frame Unwinder::frameReturnedTo(std::uint64_t address) {
  if (FrameTable::Frame caller = frameAt(address - 1)) {
    return caller;
  }
  FrameTable::Frame trampoline = frameAt(address);
  bool isSignalFrame = false;
  if (trampoline && dwarf_frame_info(trampoline.get(), nullptr, nullptr, &isSignalFrame) >= 0 &&
      isSignalFrame) {
    return trampoline;
  }
  return {nullptr, nullptr};
}

FrameTable::Frame Unwinder::frameAt(std::uint64_t address) {
  auto module = std::ranges::find_if(
      modules_, [&](const Module& known) { return known.mapping.range.contains(address); });
  if (module == modules_.end()) {
    for (const Mapping& mapping : process_->mappings({address, address + 1})) {
      module = modules_.insert(modules_.end(), {mapping, tableOf(mapping)});
    }
  }
  if (module == modules_.end() || !module->table) {
    return {nullptr, nullptr};
  }
  return module->table->frameAt(address - module->mapping.range.begin + module->mapping.offset);
}

std::shared_ptr<FrameTable> Unwinder::tableOf(const Mapping& mapping) {
  if (mapping.name == "[vdso]" && mapping.range.size() <= kLargestImage) {
    std::string image(mapping.range.size(), '\0');
    image.resize(runtime_->readMemory(Address{mapping.range.begin}, image));
    if (tables_->images.size() > kMostImages) {
      tables_->images.clear();
    }
    const auto [place, isNew] = tables_->images.try_emplace(image);
    return isNew ? place->second = FrameTable::ofImage(image) : place->second;
  }
  if (mapping.inode == 0 || !mapping.executable) {
    return nullptr;
  }
  // A process that is not dumpable hides its root, and a program may have been deleted.
  for (const std::string& path :
       {process_->reachFile(mapping.name), mapping.name, process_->reachExecutable()}) {
    if (const auto identity = identify(path); identity && identity->inode == mapping.inode) {
      return tables_->files.get(*identity, [&] { return FrameTable::ofFile(path); });
    }
  }
  return nullptr;
}

std::optional<ThreadRegisters> Unwinder::callerOf(const ThreadRegisters& callee, Dwarf_Frame* frame,
                                                  int returnColumn) {
  Dwarf_Op* program = nullptr;
  std::size_t length = 0;
  const std::optional<Location> frameAddress = dwarf_frame_cfa(frame, &program, &length) == 0
                                                   ? evaluate({program, length}, callee, 0)
                                                   : std::nullopt;
  if (!frameAddress || std::cmp_greater_equal(returnColumn, callee.values.size())) {
    return std::nullopt;
  }
  ThreadRegisters caller = callee;
  caller.values.at(caller.stackPointer) = frameAddress->number;
  for (int column = 0; std::cmp_less(column, callee.values.size()); ++column) {
    std::array<Dwarf_Op, 3> room{};
    if (dwarf_frame_register(frame, column, room.data(), &program, &length) != 0 ||
        (length == 0 && program != nullptr && column == returnColumn)) {
      return std::nullopt;  // an undefined return address ends the chain
    }
    if (length == 0) {
      continue;
    }
    const std::optional<Location> place = evaluate({program, length}, callee, frameAddress->number);
    if (!place) {
      return std::nullopt;
    }
    const std::optional<std::uint64_t> value =
        place->isValue ? place->number : wordAt(place->number, callee.wordSize);
    if (!value) {
      return std::nullopt;
    }
    caller.values.at(static_cast<std::size_t>(column)) = *value;
  }
  caller.programCounter = caller.values.at(static_cast<std::size_t>(returnColumn));
  return caller;
}

// The few operations that compilers and C libraries use for frames. Each works on one value.
std::optional<Unwinder::Location> Unwinder::evaluate(std::span<const Dwarf_Op> program,
                                                     const ThreadRegisters& registers,
                                                     std::uint64_t frameAddress) {
  const auto fromRegister = [&](std::uint64_t number, std::uint64_t offset) {
    return number < registers.values.size() ? std::optional(registers.values[number] + offset)
                                            : std::nullopt;
  };
  std::optional<std::uint64_t> top;
  bool isValue = false;
  for (const Dwarf_Op& step : program) {
    if (step.atom == DW_OP_call_frame_cfa) {
      top = frameAddress;
    } else if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31) {
      top = fromRegister(step.atom - DW_OP_breg0, step.number);
    } else if (step.atom == DW_OP_bregx || step.atom == DW_OP_regx) {
      isValue = step.atom == DW_OP_regx;
      top = fromRegister(step.number, isValue ? 0 : step.number2);
    } else if (top && step.atom == DW_OP_plus_uconst) {
      *top += step.number;
    } else if (top && step.atom == DW_OP_deref) {
      top = wordAt(cut(*top, registers), registers.wordSize);
    } else if (step.atom == DW_OP_stack_value) {
      isValue = true;
    } else {
      return std::nullopt;
    }
  }
  return top ? std::optional(Location{cut(*top, registers), isValue}) : std::nullopt;
}

std::optional<std::uint64_t> Unwinder::wordAt(std::uint64_t address, std::uint32_t size) {
  if (address < windowStart_ || window_.size() < size ||
      address - windowStart_ > window_.size() - size) {
    windowStart_ = address;
    window_.resize(kWindowSize);
    window_.resize(runtime_->readMemory(Address{address}, window_));
  }
  if (window_.size() < size) {
    return std::nullopt;
  }
  std::uint64_t word = 0;
  std::memcpy(&word, &window_[address - windowStart_], size);
  return word;
}

}  // namespace chaperone::shred
