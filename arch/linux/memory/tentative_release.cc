#include "arch/linux/memory/tentative_release.h"

#include <sys/ptrace.h>

#include <cstring>

#include "arch/linux/memory/release_rules.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {

TentativeRelease::TentativeRelease(Task& caller, const RawCall& call, SpaceFiles& files,
                                   const Ranges& ranges)
    : callerTid_(caller.tid()), call_(call), contents_(totalSize(ranges)) {
  std::span<char> room = contents_;
  for (const MemoryRange& range : ranges) {
    const std::size_t count = files.read(range.begin, room.first(range.size()));
    include(ranges_, {range.begin, range.begin + count});
    room = room.subspan(count);
  }
}

TentativeRelease::~TentativeRelease() {
  if (!contents_.empty()) {
    ::explicit_bzero(contents_.data(), contents_.size());
  }
}

bool TentativeRelease::holdsBack(const WaitEvent& event) {
  // A successful exec waits for the other threads to end.
  if (event.tid == callerTid_ || event.ptraceEvent == PTRACE_EVENT_EXIT ||
      event.ptraceEvent == PTRACE_EVENT_EXEC) {
    return false;
  }
  held_.push_back(event);
  return true;
}

void TentativeRelease::finish(Task& caller, std::int64_t result) {
  Tree& tree = caller.tree();
  if (!hasReleased(call_, result)) {
    try {
      restore(caller);
    } catch (const ArgumentError&) {
      caller.sendSignal(SIGKILL);
      tree.notices.push_back({caller.pid(), Action::Kill,
                              "cannot put back the memory that a failed call was to release"});
    }
  }
  for (const WaitEvent& event : held_) {
    Task* task = tree.tasks.find(event.tid);
    if (task != nullptr && !task->state().isExiting && !tree.waiter.hasEventOf(event.tid)) {
      tree.waiter.push(event);
    }
  }
}

void TentativeRelease::restore(Task& caller) {
  SpaceFiles files(caller);
  std::span<const char> rest = contents_;
  for (const MemoryRange& range : ranges_) {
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

}  // namespace chaperone
