#include "arch/linux/host/page_map.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <span>

namespace chaperone {
namespace {

// The bits of an entry.
constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
constexpr std::uint64_t kSwapped = std::uint64_t{1} << 62;
constexpr std::uint64_t kFileOrShared = std::uint64_t{1} << 61;
constexpr std::uint64_t kWriteGuarded = std::uint64_t{1} << 57;
constexpr std::uint64_t kExclusive = std::uint64_t{1} << 56;

constexpr std::size_t kEntriesPerRead = 2048;

// struct page_region and struct pm_scan_arg of Linux 6.7, which Debian 12's headers lack.
struct ScannedRun {
  std::uint64_t begin;
  std::uint64_t end;
  std::uint64_t categories;
};
struct ScanRequest {
  std::uint64_t size = sizeof(ScanRequest);
  std::uint64_t flags = 0;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t walkEnd = 0;
  ScannedRun* runs = nullptr;
  std::uint64_t runCount = 0;
  std::uint64_t maxPages = 0;
  std::uint64_t inverted = 0;
  std::uint64_t allOf = 0;
  std::uint64_t anyOf = 0;
  std::uint64_t returned = 0;
};
constexpr unsigned long kScan = _IOWR('f', 16, ScanRequest);
constexpr std::uint64_t kIsFile = 1 << 2;
constexpr std::uint64_t kIsPresent = 1 << 3;
constexpr std::uint64_t kIsSwapped = 1 << 4;
constexpr std::uint64_t kIsZeroPage = 1 << 5;

Ranges* classify(std::uint64_t entry, PageScope scope, PageCensus& census) {
  if ((entry & (kPresent | kSwapped)) == 0) {
    return nullptr;
  }
  if ((entry & kFileOrShared) != 0) {
    return scope == PageScope::All ? &census.other : nullptr;
  }
  if ((entry & (kSwapped | kWriteGuarded)) != 0) {
    return &census.other;
  }
  return (entry & kExclusive) != 0 ? &census.own : &census.inherited;
}

void readEntries(const Descriptor& pageMap, MemoryRange range, PageScope scope,
                 PageCensus& census) {
  const std::uint64_t page = pageSize();
  std::array<std::uint64_t, kEntriesPerRead> entries;
  while (!range.empty()) {
    const std::size_t wanted = std::min<std::uint64_t>(entries.size(), range.size() / page);
    const ssize_t count = ::pread(pageMap.get(), entries.data(), wanted * sizeof entries[0],
                                  static_cast<off_t>(range.begin / page * sizeof entries[0]));
    if (count <= 0) {
      return;
    }
    for (const std::uint64_t entry :
         std::span(entries).first(static_cast<std::size_t>(count) / sizeof entries[0])) {
      if (Ranges* kind = classify(entry, scope, census)) {
        include(*kind, {range.begin, range.begin + page});
      }
      range.begin += page;
    }
  }
}

}  // namespace

bool canSkipEmptyPages(const Descriptor& pageMap) {
  ScanRequest request;
  return ::ioctl(pageMap.get(), kScan, &request) >= 0;
}

void countPages(const Descriptor& pageMap, MemoryRange range, PageScope scope, PageCensus& census) {
  range = {pageFloor(range.begin), pageCeiling(range.end)};
  // A scan cannot tell whether a page is shared, so it only finds the entries worth reading.
  std::array<ScannedRun, 256> runs;
  while (range.size() > kEntriesPerRead * pageSize()) {
    const std::uint64_t unwanted = kIsZeroPage | (scope == PageScope::All ? 0 : kIsFile);
    ScanRequest request{.begin = range.begin,
                        .end = range.end,
                        .runs = runs.data(),
                        .runCount = runs.size(),
                        .inverted = unwanted,
                        .allOf = unwanted,
                        .anyOf = kIsPresent | kIsSwapped,
                        .returned = kIsPresent};
    const int count = ::ioctl(pageMap.get(), kScan, &request);
    if (count < 0 || request.walkEnd <= range.begin) {
      break;
    }
    for (const ScannedRun& run : std::span(runs).first(static_cast<std::size_t>(count))) {
      readEntries(pageMap, {run.begin, run.end}, scope, census);
    }
    range.begin = request.walkEnd;
  }
  readEntries(pageMap, range, scope, census);
}

}  // namespace chaperone
