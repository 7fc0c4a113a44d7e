#include "chaperone/backtrace.h"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "runtime/unwind/caller_search.h"

namespace chaperone {
namespace {

// A damaged stack may lead in a circle.
constexpr std::size_t kMostSteps = 100'000;

// A frame, as a walk shows it.
struct Visited {
  ModuleMap& modules;
  const ModuleMap::Entry* entry;  // null if nothing is mapped there
  std::uint64_t address;
  std::uint64_t instruction;  // an address within the one that is being executed
  bool endsHandler;

  [[nodiscard]] StackFrame place() const {
    if (entry == nullptr || (entry->mapping.inode == 0 && !entry->module)) {
      return {.address = address};
    }
    return {address, entry->mapping.name, entry->offsetOf(instruction) + (address - instruction)};
  }
};

// Until `visit` returns false.
void walk(ModuleCache& cache, RtIfc& runtime, const std::function<bool(const Visited&)>& visit) {
  try {
    const std::unique_ptr<Inspector> process = runtime.inspect();
    std::optional<ThreadRegisters> registers = process->registers();
    if (!registers) {
      return;
    }
    ModuleMap modules(cache, runtime, *process, ModuleMap::LostFiles::Rebuild);
    FrameCursor cursor(runtime, modules);
    CallerSearch search(cursor, modules);
    const bool isInCall = registers->isInCall;
    cursor.start(std::move(*registers), isInCall);
    for (std::size_t steps = 0; steps < kMostSteps; ++steps) {
      const std::uint64_t address = cursor.registers().programCounter;
      const bool endsHandler = cursor.isBehindCall() && search.isAtSignalReturn();
      const std::uint64_t instruction = address - (cursor.isBehindCall() && !endsHandler ? 1 : 0);
      if (!visit({modules, modules.find(instruction), address, instruction, endsHandler}) ||
          !search.step()) {
        return;
      }
    }
  } catch (const std::exception&) {
    return;  // the process has gone or is closed to us, and the frames so far are still true
  }
}

}  // namespace

ModuleCache& Backtracer::modules() {
  if (!modules_) {
    modules_ = std::make_shared<ModuleCache>();
  }
  return *modules_;
}

std::string Backtracer::buildOf(const std::string& module) {
  const std::unique_ptr<ElfFile> file = ElfFile::open(module);
  if (!file) {
    return {};
  }
  std::string digits;
  for (const char byte : file->buildId()) {
    digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return digits.empty() ? fmt::format("{:08x}-{}", file->checksum().value_or(0), file->size())
                        : digits;
}

std::vector<StackFrame> Backtracer::trace(RtIfc& runtime, std::size_t mostFrames) {
  std::vector<StackFrame> frames;
  walk(modules(), runtime, [&](const Visited& frame) {
    if (frame.entry == nullptr || !frame.entry->module) {
      frames.push_back(frame.place());
      return frames.size() < mostFrames;
    }
    NameTable& names = frame.modules.namesOf(*frame.entry);
    for (const SourcePlace& source : names.placesAt(frame.entry->offsetOf(frame.instruction))) {
      StackFrame& named = frames.emplace_back(frame.place());
      named.function = source.function;
      named.file = source.file;
      named.line = source.line;
    }
    return frames.size() < mostFrames;
  });
  frames.resize(std::min(frames.size(), mostFrames));
  return frames;
}

std::vector<StackFrame> Backtracer::places(RtIfc& runtime, std::size_t mostFrames) {
  std::vector<StackFrame> frames;
  walk(modules(), runtime, [&](const Visited& frame) {
    frames.push_back(frame.place());
    return frames.size() < mostFrames && !frame.endsHandler;
  });
  frames.resize(std::min(frames.size(), mostFrames));
  return frames;
}

std::optional<StackFrame> Backtracer::firstPlaceOutside(RtIfc& runtime,
                                                        const ModuleTest& isSkipped) {
  std::optional<StackFrame> found;
  walk(modules(), runtime, [&](const Visited& frame) {
    if (StackFrame place = frame.place(); !isSkipped(place.module)) {
      found = std::move(place);
    }
    return !found && !frame.endsHandler;
  });
  return found;
}

}  // namespace chaperone
