#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "chaperone/inspector.h"

namespace chaperone {

// Finds what lies at an address, among ranges that seldom overlap.
template <class T>
class RangeIndex {
 public:
  void add(MemoryRange range, T value) { entries_.push_back({range, std::move(value)}); }

  // After the last add().
  void sort() { std::ranges::stable_sort(entries_, {}, beginOf); }

  // Of several, the one that begins last, and then the one that was added last. Null if none.
  [[nodiscard]] T* find(std::uint64_t address) {
    constexpr int kMostOverlaps = 16;
    auto next = std::ranges::upper_bound(entries_, address, {}, beginOf);
    for (int tries = 0; tries < kMostOverlaps && next != entries_.begin(); ++tries) {
      if ((--next)->range.contains(address)) {
        return &next->value;
      }
    }
    return nullptr;
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    MemoryRange range;
    T value;
  };

  static std::uint64_t beginOf(const Entry& entry) { return entry.range.begin; }

  std::vector<Entry> entries_;
};

}  // namespace chaperone
