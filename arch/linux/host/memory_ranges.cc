#include "arch/linux/host/memory_ranges.h"

#include <unistd.h>

#include <algorithm>

namespace chaperone {

std::uint64_t pageSize() { return static_cast<std::uint64_t>(::getpagesize()); }

std::uint64_t pageFloor(std::uint64_t address) { return address & ~(pageSize() - 1); }

std::uint64_t pageCeiling(std::uint64_t address) { return pageFloor(address + pageSize() - 1); }

MemoryRange overlap(MemoryRange first, MemoryRange second) {
  return {std::max(first.begin, second.begin), std::min(first.end, second.end)};
}

void include(Ranges& set, MemoryRange range) {
  if (range.empty()) {
    return;
  }
  if (!set.empty() && set.back().end == range.begin) {
    set.back().end = range.end;
    return;
  }
  const auto first = std::ranges::lower_bound(set, range.begin, {}, &MemoryRange::end);
  auto last = first;
  for (; last != set.end() && last->begin <= range.end; ++last) {
    range = {std::min(range.begin, last->begin), std::max(range.end, last->end)};
  }
  set.insert(set.erase(first, last), range);
}

Ranges subtract(const Ranges& set, const Ranges& holes) {
  Ranges rest;
  for (MemoryRange range : set) {
    auto hole = std::ranges::upper_bound(holes, range.begin, {}, &MemoryRange::end);
    for (; hole != holes.end() && hole->begin < range.end; ++hole) {
      include(rest, {range.begin, hole->begin});
      range.begin = hole->end;
    }
    include(rest, range);
  }
  return rest;
}

Ranges intersect(const Ranges& first, const Ranges& second) {
  return subtract(first, subtract(first, second));
}

std::uint64_t totalSize(const Ranges& set) {
  std::uint64_t total = 0;
  for (const MemoryRange& range : set) {
    total += range.size();
  }
  return total;
}

}  // namespace chaperone
