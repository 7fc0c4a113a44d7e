// openProcessImage().

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include "arch/linux/host/memory_map.h"
#include "arch/linux/host/page_map.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/report/memory_image.h"
#include "chaperone/errors.h"

namespace chaperone {
namespace {

// Another process may have written pages of it that this one has not touched yet.
constexpr std::uint64_t kLargestSharedToReadWhole = std::uint64_t{1} << 30;

// A leader that has left has no memory, although its threads have.
int findLiveThread(int pid) {
  for (const int tid : listNumbers(fmt::format("/proc/{}/task", pid))) {
    if (!isDying(tid)) {
      return tid;
    }
  }
  throw Error(fmt::format("there is no living process {}", pid));
}

Descriptor openFile(int pid, int tid, std::string_view name) {
  Descriptor file(::open(fmt::format("/proc/{}/{}", tid, name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    throw Error(fmt::format(
        "cannot read the memory of process {}: {}; it must be a dumpable process of your own that "
        "Yama lets you trace, or you must be root",
        pid, std::strerror(errno)));
  }
  return file;
}

Ranges contentsOf(const Mapping& mapping, const Descriptor& pageMap) {
  if (mapping.shared && mapping.range.size() <= kLargestSharedToReadWhole) {
    return {mapping.range};
  }
  PageCensus census;
  countPages(pageMap, mapping.range, PageScope::All, census);
  for (const Ranges* kind : {&census.inherited, &census.other}) {
    for (const MemoryRange& range : *kind) {
      include(census.own, range);
    }
  }
  return census.own;
}

}  // namespace

MemoryImage openProcessImage(int pid) {
  const int tid = findLiveThread(pid);
  MemoryImage image{.file = openFile(pid, tid, "mem")};
  const Descriptor pageMap = openFile(pid, tid, "pagemap");
  for (const Mapping& mapping : readMappings(openFile(pid, tid, "maps"), kAllMemory)) {
    image.regions.push_back({mapping.range, mapping.name.empty() ? "[anonymous]" : mapping.name,
                             contentsOf(mapping, pageMap)});
  }
  return image;
}

}  // namespace chaperone
