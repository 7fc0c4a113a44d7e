#include "arch/linux/memory/space_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "arch/linux/host/memory_map.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/task_memory.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// Small enough to stay in the first-level cache, however much is cleared.
constexpr std::size_t kZeroBlockSize = 16 << 10;
constexpr std::size_t kBlocksPerWrite = 256;
constexpr std::uint64_t kLargestWrite = kZeroBlockSize * kBlocksPerWrite;

constexpr std::size_t kRecentFiles = 4;

// Without PAGEMAP_SCAN this much takes two seconds. Only sanitizers map more.
constexpr std::uint64_t kLargestWalk = std::uint64_t{1} << 40;

std::span<char> zeroBlock() {
  alignas(4096) static std::array<char, kZeroBlockSize>
      block;  // not const, to stay out of the file
  return block;
}

std::size_t countOf(ssize_t result) { return result < 0 ? 0 : static_cast<std::size_t>(result); }

// Twice as fast as /proc/PID/mem, but it respects protection and dumpability. Clears from the
// start of `first` on, and goes on with `others`, as far as one call gets.
std::size_t clearQuickly(const Task& task, MemoryRange first, std::span<const MemoryRange> others) {
  std::array<iovec, kBlocksPerWrite> theirs;
  std::size_t count = 0;
  std::uint64_t size = 0;
  for (; count <= others.size() && count < theirs.size() && size < kLargestWrite; ++count) {
    const MemoryRange range = count == 0 ? first : others[count - 1];
    theirs.at(count) = {reinterpret_cast<void*>(range.begin),
                        std::min(range.size(), kLargestWrite - size)};
    size += theirs.at(count).iov_len;
  }
  std::array<iovec, kBlocksPerWrite> blocks;
  const std::size_t blockCount = (size + kZeroBlockSize - 1) / kZeroBlockSize;
  std::fill_n(blocks.begin(), blockCount, iovec{zeroBlock().data(), kZeroBlockSize});
  return countOf(
      ::process_vm_writev(task.tid(), blocks.data(), blockCount, theirs.data(), count, 0));
}

}  // namespace

const Descriptor& SpaceFiles::open(File& file, const File& kept, const char* name, int flags) {
  if (!file && !kept) {
    file = openProcFile(*task_, name, flags);
  }
  if (!file && !kept) {
    char byte = 0;
    readMemory(*task_, Address{},
               {&byte, 1});  // at a call's entry, this finds a way in and keeps it
  }
  if (!file) {
    file = kept;
  }
  if (!file) {
    const bool isGone = task_->isGone() || task_->isDying();
    throw ArgumentError(EPERM,
                        isGone ? ArgumentError::Blame::Program : ArgumentError::Blame::Monitor,
                        "cannot look at the memory of a process that is not dumpable");
  }
  return *file;
}

const Descriptor& SpaceFiles::reopen(File& file, const File& kept,
                                     std::weak_ptr<Descriptor>& recent, const char* name) {
  file = file ? file : recent.lock();
  if (!file) {
    open(file, kept, name, O_RDONLY);
    std::deque<File>& files = task_->tree().recentFiles;
    recent = files.emplace_back(file);
    if (files.size() > kRecentFiles) {
      files.pop_front();
    }
  }
  return *file;
}

const Descriptor& SpaceFiles::maps() {
  return reopen(maps_, task_->group().memory.mapsFile, task_->state().recentMaps, "maps");
}

const Descriptor& SpaceFiles::pageMap() {
  return reopen(pageMap_, task_->group().memory.pageMapFile, task_->state().recentPageMap,
                "pagemap");
}

const Descriptor& SpaceFiles::memory() {
  return open(memory_, task_->group().memory.memoryFile, "mem", O_RDWR);
}

std::vector<Mapping> SpaceFiles::mappings(MemoryRange within) {
  return readMappings(maps(), within);
}

std::size_t SpaceFiles::mappingCount() { return countMappings(maps()); }

PageCensus SpaceFiles::census(std::span<const Mapping> mappings, MemoryRange within) {
  Ranges candidates;
  for (const Mapping& mapping : mappings) {
    if (!mapping.shared) {
      include(candidates, overlap(mapping.range, within));
    }
  }
  PageCensus found;
  for (const MemoryRange& range : candidates) {
    if (range.size() <= kLargestWalk || canSkipEmptyPages(pageMap())) {
      countPages(pageMap(), range, PageScope::Private, found);
    } else {
      noteOnce(*task_, "cannot search a mapping of over 1 TiB for written pages before Linux 6.7");
    }
  }
  return found;
}

std::uint64_t SpaceFiles::clear(std::span<const MemoryRange> ranges) {
  std::uint64_t cleared = 0;
  std::uint64_t passed = 0;  // from the start of the first of `ranges`
  while (!ranges.empty() && !task_->isGone()) {
    if (passed >= ranges.front().size()) {
      passed -= ranges.front().size();
      ranges = ranges.subspan(1);
      continue;
    }
    const MemoryRange rest{ranges.front().begin + passed, ranges.front().end};
    std::uint64_t count = clearQuickly(*task_, rest, ranges.subspan(1));
    if (count == 0) {
      // Forcing a write to a shared mapping fails, so no file is ever changed this way.
      count = write(rest.begin, zeroBlock().first(std::min(rest.size(), kZeroBlockSize)));
    }
    cleared += count;
    passed += count > 0 ? count : std::min(rest.size(), pageSize() - (rest.begin % pageSize()));
  }
  return cleared;
}

std::size_t SpaceFiles::read(std::uint64_t from, std::span<char> into) {
  return countOf(::pread(memory().get(), into.data(), into.size(), static_cast<off_t>(from)));
}

std::size_t SpaceFiles::write(std::uint64_t into, std::span<const char> bytes) {
  return countOf(::pwrite(memory().get(), bytes.data(), bytes.size(), static_cast<off_t>(into)));
}

}  // namespace chaperone
