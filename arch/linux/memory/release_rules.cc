#include "arch/linux/memory/release_rules.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <utility>

#include "arch/linux/abi/instruction_set.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/task.h"

namespace chaperone {
namespace {

constexpr int kDontNeedLocked = 24;  // MADV_DONTNEED_LOCKED
constexpr std::array<std::int64_t, 3> kDiscardingAdvice{MADV_DONTNEED, MADV_FREE, kDontNeedLocked};

// Only the dynamic loader still passes MAP_DENYWRITE, and maps over nothing but its own fresh
// reservation. That spares every program three stops for each library.
constexpr std::uint64_t kReplacingMask = MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_DENYWRITE;

constexpr std::size_t kStartOfHeapField = 47 - 3;  // of statFields()
constexpr std::uint64_t kSpareMappings = 64;

std::uint64_t argument(const RawCall& call, std::size_t index) {
  return static_cast<std::uint64_t>(call.args.at(index));
}

// Empty where the kernel would refuse the numbers.
MemoryRange pagesAt(std::uint64_t begin, std::uint64_t size) {
  if (begin != pageFloor(begin) || begin >= kAllMemory.end || size >= kAllMemory.end - begin) {
    return {};
  }
  return {begin, begin + pageCeiling(size)};
}

// Whether the heap ends there, and nothing is in the way of the call. A mapping in the way could
// have merged with the heap, and later pass for its growth.
bool heapEndsFreely(Task& task, std::uint64_t end, std::uint64_t wanted) {
  const std::vector<Mapping> around = SpaceFiles(task).mappings(
      {pageCeiling(end) - 1, pageCeiling(std::max(end, wanted)) + pageSize()});
  return around.size() == 1 && around[0].name == "[heap]" &&
         around[0].range.end == pageCeiling(end);
}

// A filter cannot tell a shrinking brk(2) from a growing one, and only the kernel knows the break.
// Asking it takes six stops, so once a heap has shrunk, we follow it in the memory map.
MemoryRange heapGivenBack(Task& task, std::uint64_t wanted) {
  SpaceHistory& history = *task.group().memory.history;
  if (wanted == 0) {
    return {};
  }
  const bool mayShrink = wanted < history.highestBreak;
  history.highestBreak = std::max(history.highestBreak, wanted);
  std::uint64_t current = std::exchange(history.expectedBreak, 0);
  const bool isFollowed = current != 0 && heapEndsFreely(task, current, wanted);
  if (!isFollowed) {
    if (!mayShrink) {
      return {};
    }
    requireInjectable(task, Sys::brk);
    const std::optional<std::int64_t> answer = Injector(task).call(Sys::brk, {0}).result();
    if (!answer || errorIn(*answer) != 0) {
      return {};
    }
    current = static_cast<std::uint64_t>(*answer);
  }
  history.highestBreak = std::max(wanted, current);
  history.expectedBreak = isFollowed || wanted <= current ? wanted : 0;
  return {pageCeiling(wanted), pageCeiling(current)};
}

// From Linux 6.17 on, a move that keeps the size may span holes, and leaves alone what lies
// opposite.
void includeMovedOver(Ranges& ranges, Task& task, MemoryRange from, MemoryRange to) {
  if (from.size() != to.size()) {
    include(ranges, to);
    return;
  }
  for (const Mapping& mapping : SpaceFiles(task).mappings(from)) {
    const MemoryRange part = overlap(mapping.range, from);
    include(ranges, {part.begin - from.begin + to.begin, part.end - from.begin + to.begin});
  }
}

bool isPlainMemory(const Mapping& mapping) {
  return mapping.inode == 0 && (mapping.name.empty() || mapping.name == "[heap]" ||
                                mapping.name == "[stack]" || mapping.name.starts_with("[anon:"));
}

bool isUnlimited(const Task& task, __rlimit_resource resource) {
  rlimit limit{};
  return ::prlimit(task.pid(), resource, nullptr, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

// Cutting a mapping fails at vm.max_map_count. A process with fewer pages cannot be near it.
bool hasRoomToSplit(const Task& task, SpaceFiles& files) {
  const std::uint64_t limit = numberAt(readSmallFile("/proc/sys/vm/max_map_count")).value_or(0);
  const std::uint64_t pages = numberAt(task.procFile("statm")).value_or(limit);
  return pages + kSpareMappings < limit || files.mappingCount() + kSpareMappings < limit;
}

bool canUnmap(const Task& task, SpaceFiles& files, MemoryRange range,
              std::span<const Mapping> mappings) {
  const Mapping& first = mappings.front();
  const Mapping& last = mappings.back();
  // Huge pages and devices cannot be cut anywhere, and the range may end beyond the address space.
  if ((first.range.begin < range.begin && !isPlainMemory(first)) ||
      (last.range.end > range.end && !isPlainMemory(last)) || last.range.end < range.end) {
    return false;
  }
  const bool makesHole = first.range.begin < range.begin && first.range.end > range.end;
  return !makesHole || hasRoomToSplit(task, files);
}

// Fresh anonymous memory needs nothing that the old did not have.
bool canReplace(const Task& task, SpaceFiles& files, const RawCall& call, MemoryRange range,
                std::span<const Mapping> mappings) {
  Ranges mapped;
  for (const Mapping& mapping : mappings) {
    include(mapped, overlap(mapping.range, range));
  }
  return (call.args[3] & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED) &&
         call.args[2] == PROT_NONE && call.args[5] == 0 && mapped == Ranges{range} &&
         !task.group().memory.history->mayBeLocked && isUnlimited(task, RLIMIT_AS) &&
         hasRoomToSplit(task, files);
}

}  // namespace

Subscription releasingCalls() {
  Subscription calls = callsWith(Effect::MemoryRelease);
  // These release nothing with most arguments.
  for (const Sys call : {Sys::brk, Sys::mmap, Sys::madvise}) {
    calls.remove(call);
  }
  calls.add(Sys::brk, {{0, Compare::NotEqual, 0}});
  calls.add(Sys::mmap, {{3, Compare::Equal, MAP_FIXED, kReplacingMask}});
  for (const std::int64_t advice : kDiscardingAdvice) {
    calls.add(Sys::madvise, {{2, Compare::Equal, advice}});
  }
  return calls;
}

Ranges rangesGivenBack(Task& task, const RawCall& call) {
  // mmap(2) and brk(2) refuse an address with a tag, and the others drop it.
  const std::uint64_t start =
      call.id == Sys::mmap ? argument(call, 0) : untagged(argument(call, 0));
  const MemoryRange named = pagesAt(start, argument(call, 1));
  const bool discards =
      call.id == Sys::madvise &&
      std::ranges::find(kDiscardingAdvice, call.args[2]) != kDiscardingAdvice.end();
  const bool replaces = call.id == Sys::mmap && (argument(call, 3) & kReplacingMask) == MAP_FIXED;
  Ranges ranges;
  if (call.id == Sys::munmap || discards || replaces) {
    include(ranges, named);
  } else if (call.id == Sys::brk) {
    include(ranges, heapGivenBack(task, argument(call, 0)));
  } else if (call.id == Sys::mremap) {
    if (const MemoryRange kept = pagesAt(start, argument(call, 2)); !kept.empty()) {
      include(ranges, {kept.end, named.end});
    }
    if ((call.args[3] & MREMAP_FIXED) != 0) {
      includeMovedOver(ranges, task, named, pagesAt(argument(call, 4), argument(call, 2)));
    }
  } else if (call.id != Sys::madvise && call.id != Sys::mmap &&
             callInfo(call.id).has(Effect::MemoryRelease)) {
    throw ArgumentError(ENOSYS, ArgumentError::Blame::Monitor,
                        fmt::format("the monitor has no rule for {}", callInfo(call.id).name));
  }
  return ranges;
}

bool isSureToRelease(Task& task, SpaceFiles& files, const RawCall& call, const Ranges& ranges,
                     std::span<const Mapping> mappings) {
  const SpaceHistory& history = *task.group().memory.history;
  const bool filterIsToCome = task.currentCall().enteredBeforeFilter();
  if (history.mayBeSealed || (filterIsToCome && task.group().coverage.hasOwnFilter())) {
    return false;
  }
  const MemoryRange range = ranges.front();
  const bool isPlain = std::ranges::all_of(mappings, isPlainMemory);
  switch (call.id) {
    case Sys::munmap:
      return canUnmap(task, files, range, mappings);
    case Sys::madvise:
      // A hole gives ENOMEM, but the advice is still applied to the rest.
      return isPlain && !history.mayBeLocked && call.args[2] != kDontNeedLocked;
    case Sys::mmap:
      return canReplace(task, files, call, range, mappings);
    case Sys::mremap:
      return argument(call, 3) <= MREMAP_MAYMOVE && isPlain &&
             mappings.front().range.contains(untagged(argument(call, 0))) &&
             canUnmap(task, files, range, mappings);
    case Sys::brk: {
      const std::uint64_t start = numberAt(statFields(task.tid()), kStartOfHeapField).value_or(0);
      return start != 0 && argument(call, 0) >= start && isUnlimited(task, RLIMIT_DATA) &&
             canUnmap(task, files, range, mappings);
    }
    default:
      return false;
  }
}

bool hasReleased(const RawCall& call, std::int64_t result) {
  return call.id == Sys::brk ? result == call.args[0] : errorIn(result) == 0;
}

}  // namespace chaperone
