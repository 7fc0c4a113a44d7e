#include "arch/linux/memory/tentative_release.h"

#include "arch/linux/memory/release_rules.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

void restore(Task& caller, const TentativeRelease& saved) {
  SpaceFiles files(caller);
  std::span<const char> rest = saved.contents;
  for (const MemoryRange& range : saved.ranges) {
    // A call that fails halfway has discarded some pages for good.
    PageCensus left = files.census(files.mappings(range), range);
    for (const Ranges* kind : {&left.own, &left.inherited, &left.other}) {
      for (const MemoryRange& part : intersect(*kind, {range})) {
        files.write(part.begin, rest.subspan(part.begin - range.begin, part.size()));
      }
    }
    rest = rest.subspan(range.size());
  }
}

}  // namespace

std::shared_ptr<TentativeRelease> savePages(Task& caller, const RawCall& call, SpaceFiles& files,
                                            const Ranges& ranges) {
  auto saved = std::make_shared<TentativeRelease>();
  saved->callerTid = caller.tid();
  saved->call = call;
  saved->contents.resize(totalSize(ranges));
  std::span<char> room = saved->contents;
  for (const MemoryRange& range : ranges) {
    const std::size_t count = files.read(range.begin, room.first(range.size()));
    include(saved->ranges, {range.begin, range.begin + count});
    room = room.subspan(count);
  }
  return saved;
}

void settleRelease(Task& caller, const TentativeRelease& saved, std::int64_t result) {
  if (hasReleased(saved.call, result)) {
    return;
  }
  try {
    restore(caller, saved);
  } catch (const ArgumentError&) {
    caller.sendSignal(SIGKILL);
    caller.tree().notices.push_back(
        {caller.pid(), Action::Kill,
         "cannot put back the memory that a failed call was to release"});
  }
}

}  // namespace chaperone
