#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "arch/linux/host/page_map.h"

namespace chaperone {

class Task;

// A process's address space as /proc shows it. Files are opened on first use; the methods throw
// ArgumentError where that is not allowed.
class SpaceFiles {
 public:
  explicit SpaceFiles(Task& task) : task_(&task) {}

  std::vector<Mapping> mappings(MemoryRange within);
  std::size_t mappingCount();

  // Of the private mappings among these, as far as they lie within a range.
  PageCensus census(std::span<const Mapping> mappings, MemoryRange within);

  // All three ignore a page's protection, and return the bytes transferred.
  std::uint64_t clear(std::span<const MemoryRange> ranges);
  std::size_t read(std::uint64_t from, std::span<char> into);
  std::size_t write(std::uint64_t into, std::span<const char> bytes);

 private:
  using File = std::shared_ptr<Descriptor>;

  const Descriptor& open(File& file, const File& kept, const char* name, int flags);
  const Descriptor& reopen(File& file, const File& kept, std::weak_ptr<Descriptor>& recent,
                           const char* name);
  const Descriptor& maps();
  const Descriptor& pageMap();
  const Descriptor& memory();

  Task* task_;
  File maps_;
  File pageMap_;
  File memory_;
};

}  // namespace chaperone
