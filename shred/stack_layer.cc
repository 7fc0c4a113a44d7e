#include "stack_layer.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <string>
#include <vector>

#include "live_frames.h"

namespace chaperone::shred {
namespace {

constexpr std::uint64_t kPieceSize = 16 << 10;
constexpr std::uint64_t kLargestRedZone = 128;

// A thread may be caught now and then in a stub that has no tables, or in a coroutine.
constexpr std::chrono::milliseconds kPatience{900};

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

void tellOfSkips(const StackLayer::Surroundings& around, const std::string& obstacle) {
  around.notes.tell(around.runtime, "a stack of this program is not swept: " + obstacle);
}

}  // namespace

void StackLayer::startProgram() {
  threads_.clear();
  stacks_.clear();
  contexts_ = {};
}

void StackLayer::sweep(const Surroundings& around) { sweepAll(around, Occasion::Period); }

void StackLayer::sweepForDump(const Surroundings& around) {
  threads_.clear();
  sweepAll(around, Occasion::End);
}

void StackLayer::sweepAll(const Surroundings& around, Occasion occasion) {
  RtIfc& runtime = around.runtime;
  const std::unique_ptr<Inspector> process = runtime.inspect();
  Unwinder unwinder(*files_, runtime, *process);
  std::map<int, Swept> swept;
  for (const ThreadFacts& thread : process->threads()) {
    const std::optional<std::uint64_t> activity = process->activity(thread.tid);
    const Swept& last = threads_[thread.tid];
    // Our own pause makes a sleeper run, so look at what it has done before waking it again.
    const bool isAsLeft = last.point && ((activity && activity == last.activity) ||
                                         (process->sleepPoint(thread.tid) == last.point &&
                                          dirtyParts(runtime, *process, last.dead).empty()));
    Swept now = isAsLeft ? last : sweepThread(around, *process, unwinder, thread, occasion);
    // We look through one of the threads, which shows nothing at all once it is ending.
    char byte = 0;
    if (!thread.stack.empty() &&
        runtime.readMemory(Address{thread.stack.end - 1}, {&byte, 1}) != 1) {
      continue;
    }
    now.activity = activity;
    followSkips(around, last, now);
    swept.emplace(thread.tid, std::move(now));
  }
  threads_ = std::move(swept);
}

void StackLayer::followSkips(const Surroundings& around, const Swept& last, Swept& now) {
  if (now.obstacle.empty()) {
    return;
  }
  now.skippedSince = last.obstacle.empty() ? Clock::now() : last.skippedSince;
  const bool hasSleptOn =
      now.sleepsWithoutTables && last.sleepsWithoutTables && now.point == last.point;
  if (Clock::now() - now.skippedSince >= (hasSleptOn ? kSecondLook : kPatience)) {
    tellOfSkips(around, now.obstacle);
  }
  wantsSecondLook_ |= now.sleepsWithoutTables && last.obstacle.empty();
}

void StackLayer::sweepEnding(const Surroundings& around) {
  const std::unique_ptr<Inspector> process = around.runtime.inspect();
  Unwinder unwinder(*files_, around.runtime, *process);
  for (const ThreadFacts& thread : process->threads()) {
    if (thread.tid != around.runtime.tid()) {
      continue;
    }
    const Swept swept = sweepThread(around, *process, unwinder, thread, Occasion::End);
    if (!swept.dead.empty() && thread.stack.contains(swept.point->stackPointer)) {
      // No function is left to use the red zone. On an alternate stack this would reach too far.
      const MemoryRange redZone{swept.dead.end, swept.point->stackPointer};
      if (redZone.size() <= kLargestRedZone) {
        around.statistics.stackBytes += process->clear({&redZone, 1});
      }
    }
    stacks_.erase(thread.stack.end);
  }
}

StackLayer::Swept StackLayer::sweepThread(const Surroundings& around, Inspector& process,
                                          Unwinder& unwinder, const ThreadFacts& thread,
                                          Occasion occasion) {
  if (thread.stack.empty()) {
    ++around.statistics.stacksSkipped;
    return {.obstacle = "its bounds are not known"};
  }
  Past& past = stacks_[thread.stack.end];
  if (past.holdsCoroutines && occasion == Occasion::Period) {
    ++around.statistics.stacksSkipped;
    return {};
  }
  const bool wasAsleep = process.sleepPoint(thread.tid).has_value();
  const std::optional<ThreadRegisters> registers = process.pause(thread.tid);
  if (!registers) {
    return {.obstacle = "its thread stays in a call that cannot be paused unnoticed"};
  }
  Swept swept{.point = SleepPoint{registers->values.at(registers->stackPointer),
                                  registers->programCounter}};
  const auto [inUse, fileWithoutTables] = findLiveFrames(unwinder, *registers, thread.stack);
  if (!inUse) {
    ++around.statistics.stacksSkipped;
    const bool lacksTables =
        !fileWithoutTables.empty() && thread.stack.contains(swept.point->stackPointer);
    swept.obstacle = lacksTables ? fileWithoutTables + " has code without unwind tables"
                                 : "its thread stays in a coroutine or in generated code";
    swept.sleepsWithoutTables = lacksTables && wasAsleep;
    return swept;
  }

  swept.dead = {thread.stack.begin, *inUse};
  const std::vector<MemoryRange> dirty = dirtyParts(around.runtime, process, swept.dead);
  const auto isInsideFunction = [&](std::uint64_t address) {
    return unwinder.isInsideFunction(address, *registers);
  };
  const std::optional<std::uint64_t> saved =
      occasion == Occasion::End || dirty.empty()
          ? std::nullopt
          : contexts_.findLowest(around.runtime, process,
                                 {thread.stack, swept.dead, registers->wordSize, isInsideFunction,
                                  around.jumpsAreAnnounced});
  if (saved) {
    swept.dead.end = *saved - registers->redZone;
    around.notes.tell(around.runtime,
                      "a part of this program's stack is not swept: a saved context points below "
                      "the stack pointer, as a coroutine's would");
  }
  past.cleared = {thread.stack.begin, std::max(past.cleared.end, swept.dead.end)};
  for (MemoryRange part : dirty) {
    part.end = std::min(part.end, swept.dead.end);
    around.statistics.stackBytes +=
        process.clear(around.loans.giveUp(around.runtime, around.notes, part, Loans::Kind::Stack));
  }
  return swept;
}

// A handler or a coroutine whose stack lies within a live frame jumps down too, but to live frames.
void StackLayer::beforeJumpDown(const Surroundings& around, std::uint64_t frame) {
  const std::unique_ptr<Inspector> process = around.runtime.inspect();
  for (const ThreadFacts& thread : process->threads()) {
    if (thread.tid != around.runtime.tid() || !thread.stack.contains(frame)) {
      continue;
    }
    const std::optional<ThreadRegisters> registers = process->pause(thread.tid);
    Unwinder unwinder(*files_, around.runtime, *process);
    const std::optional<std::uint64_t> inUse =
        registers ? findLiveFrames(unwinder, *registers, thread.stack).lowest : std::nullopt;
    if (inUse && frame < *inUse) {
      stacks_[thread.stack.end].holdsCoroutines = true;
      threads_.erase(thread.tid);
      tellOfSkips(around, "it holds coroutines, which jump below the stack pointer");
    }
  }
}

void StackLayer::beforeJumpToZeros(RtIfc& runtime, std::uint64_t frame) const {
  const auto stack = stacks_.upper_bound(frame);
  if (stack != stacks_.end() && stack->second.cleared.contains(frame)) {
    runtime.kill(SIGKILL,
                 "the program jumps to a frame below its stack pointer, which a sweep has cleared "
                 "as dead; run it with -p stack=false");
  }
}

}  // namespace chaperone::shred
