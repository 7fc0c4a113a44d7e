#include "arch/linux/names/held_lookup.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "arch/linux/names/gate_rules.h"
#include "arch/linux/task/descriptor_fetch.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

// For a process that is not dumpable.
PathWalk walkFromFetchedStart(Task& task, const PathQuery& query, WalkNeeds needs) {
  const Descriptor start = fetchDescriptor(task, query.directory.value_or(AT_FDCWD));
  if (!start) {
    return {.resolution = {.error = EBADF}, .descriptorOwners = {task.tid()}};
  }
  Viewpoint viewpoint = viewpointOf(task);
  viewpoint.start = start.get();
  return resolvePath(viewpoint, query, needs);
}

}  // namespace

PathWalk walkFor(Task& task, const PathQuery& query, WalkNeeds needs) {
  PathWalk walk = resolvePath(viewpointOf(task), query, needs);
  // A killed thread loses its directories before we hear of its end, and its call never runs.
  const auto hasFailed = [&] {
    return walk.monitorFailed && !task.isGone() && task.kernel().isOurs(task.tid()) &&
           !task.isDying();
  };
  if (walk.lacksStart && task.tree().confining && task.is<phase::AtEntry, phase::AtExit>() &&
      hasFailed()) {
    walk = walkFromFetchedStart(task, query, needs);
  }
  if (hasFailed()) {
    throw ArgumentError(
        walk.resolution.error == ENOENT ? EACCES : walk.resolution.error,
        ArgumentError::Blame::Monitor,
        walk.meetsDetachedFile
            ? "cannot resolve a name: it starts in a mount that this process does not have"
            : "cannot resolve a name: the process is not dumpable, or the monitor has "
              "run out of descriptors");
  }
  walk.resolution.passesOutsider = !std::ranges::all_of(
      walk.descriptorOwners, [&](int owner) { return task.tree().tasks.find(owner) != nullptr; });
  return walk;
}

PathWalk walkAndHold(Task& task, const PathQuery& query) {
  task.currentCall().claim.require(GateAccess::Lookup);
  task.currentCall().claim.usesName |= !query.path.empty();
  watchNames(task.tree());
  for (;;) {
    PathWalk walk = walkFor(task, query, WalkNeeds::Error);
    // A table that was not watched during the walk may have changed under it.
    bool isSound = true;
    for (const int owner : walk.descriptorOwners) {
      if (owner == task.tid() || owner == task.pid()) {
        isSound = !watchDescriptorsOf(task, owner) && isSound;
      }
    }
    if (isSound) {
      return walk;
    }
  }
}

}  // namespace chaperone
