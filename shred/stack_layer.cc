#include "stack_layer.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

namespace chaperone::shred {
namespace {

constexpr std::uint64_t kPieceSize = 16 << 10;
constexpr std::uint64_t kLargestRedZone = 128;

// Writing zeros over zeros would give a forked process its own copy of each page.
std::vector<MemoryRange> dirtyParts(const RtIfc& runtime, Inspector& process, MemoryRange range) {
  std::vector<MemoryRange> dirty;
  std::string bytes;
  for (const MemoryRange& written : process.writtenPages(range)) {
    for (std::uint64_t begin = written.begin; begin < written.end; begin += kPieceSize) {
      bytes.resize(std::min(kPieceSize, written.end - begin));
      bytes.resize(runtime.readMemory(Address{begin}, bytes));
      if (!bytes.empty() &&
          (bytes[0] != 0 || std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) != 0)) {
        dirty.push_back({begin, begin + bytes.size()});
      }
    }
  }
  return dirty;
}

}  // namespace

void StackLayer::sweep(RtIfc& runtime, Statistics& statistics) {
  const std::unique_ptr<Inspector> process = runtime.inspect();
  Unwinder unwinder(runtime, *process, *tables_);
  std::map<int, Swept> swept;
  for (const ThreadFacts& thread : process->threads()) {
    const std::optional<std::uint64_t> activity = process->activity(thread.tid);
    std::optional<Swept> now;
    if (const auto before = swept_.find(thread.tid); before != swept_.end()) {
      // Our own pause makes a sleeper run, so look at what it has done before waking it again.
      const Swept& last = before->second;
      if ((activity && activity == last.activity) ||
          (process->sleepPoint(thread.tid) == last.point &&
           dirtyParts(runtime, *process, last.dead).empty())) {
        now = last;
      }
    }
    if (!now) {
      now = sweepThread(runtime, *process, unwinder, thread, statistics);
    }
    // We look through one of the threads, which shows nothing at all once it is ending.
    char byte = 0;
    if (now && runtime.readMemory(Address{thread.stack.end - 1}, {&byte, 1}) == 1) {
      now->activity = activity;
      swept.emplace(thread.tid, *now);
    }
  }
  swept_ = std::move(swept);
}

void StackLayer::sweepEnding(RtIfc& runtime, Statistics& statistics) {
  const std::unique_ptr<Inspector> process = runtime.inspect();
  Unwinder unwinder(runtime, *process, *tables_);
  for (const ThreadFacts& thread : process->threads()) {
    const std::optional<Swept> swept =
        thread.tid == runtime.tid() ? sweepThread(runtime, *process, unwinder, thread, statistics)
                                    : std::nullopt;
    if (swept && !swept->dead.empty() && thread.stack.contains(swept->point.stackPointer)) {
      // No function is left to use the red zone. On an alternate stack this would reach too far.
      const MemoryRange redZone{swept->dead.end, swept->point.stackPointer};
      if (redZone.size() <= kLargestRedZone) {
        statistics.stackBytes += process->clear({&redZone, 1});
      }
    }
  }
}

std::optional<StackLayer::Swept> StackLayer::sweepThread(RtIfc& runtime, Inspector& process,
                                                         Unwinder& unwinder,
                                                         const ThreadFacts& thread,
                                                         Statistics& statistics) {
  if (thread.stack.empty()) {
    ++statistics.stacksSkipped;
    return Swept{};
  }
  const std::optional<ThreadRegisters> registers = process.pause(thread.tid);
  if (!registers) {
    return std::nullopt;
  }
  Swept swept{.point = {registers->values.at(registers->stackPointer), registers->programCounter}};
  if (const std::optional<std::uint64_t> inUse =
          unwinder.findLowestInUse(*registers, thread.stack)) {
    swept.dead = {thread.stack.begin, *inUse};
    statistics.stackBytes += process.clear(dirtyParts(runtime, process, swept.dead));
  } else {
    ++statistics.stacksSkipped;
  }
  return swept;
}

}  // namespace chaperone::shred
