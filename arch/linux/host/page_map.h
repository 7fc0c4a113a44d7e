#pragma once

#include <cstdint>

#include "arch/linux/host/memory_ranges.h"
#include "chaperone/descriptor.h"

// Reads an open /proc/PID/pagemap; see the kernel's admin-guide/mm/pagemap.

namespace chaperone {

// The pages of a range that hold something.
struct PageCensus {
  Ranges own;        // private and written, and in no other process
  Ranges inherited;  // the same, but still shared with a relative since a fork
  Ranges other;      // swapped out, or guarded by userfaultfd(2); for Scope::All, also of files
};

enum class PageScope : bool { Private, All };

// Before Linux 6.7 every page of the range is looked at, which takes about 2 ms a GiB.
bool canSkipEmptyPages(const Descriptor& pageMap);

// The range is widened to whole pages. Adds to `census`, fastest in ascending order.
void countPages(const Descriptor& pageMap, MemoryRange range, PageScope scope, PageCensus& census);

}  // namespace chaperone
