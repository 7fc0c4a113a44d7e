#include "arch/linux/memory/releases.h"

#include <fmt/format.h>
#include <linux/futex.h>

#include <algorithm>
#include <csignal>

#include "arch/linux/memory/memory_watch.h"
#include "arch/linux/memory/release_rules.h"
#include "arch/linux/memory/space_files.h"
#include "arch/linux/memory/tentative_release.h"
#include "arch/linux/task/call_rewrite.h"
#include "arch/linux/task/notified_calls.h"
#include "arch/linux/task/seize.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/thread_pause.h"
#include "arch/linux/task/tree.h"
#include "chaperone/arguments.h"
#include "runtime/backend/program_memory.h"
#include "runtime/call/call_state.h"
#include "runtime/call/staging.h"

namespace chaperone {
namespace {

constexpr std::uint64_t kMostToSave = std::uint64_t{1} << 30;

void noteUntouched(Task& task, std::string_view cause) {
  noteOnce(task, fmt::format("memory goes back to the kernel untouched: {}", cause));
}

bool isReleasing(Task* task) {
  return task != nullptr &&
         (task->isExiting() ||
          (task->call() != nullptr && task->call()->atExit.has<at_exit::StopSharingPages>()));
}

// A page that relatives share is released by the last of them. If two left at once, each would
// take the other for the last, so a process that finds such pages lets the one before it finish.
PageCensus takeCensus(Task& task, SpaceFiles& files, std::span<const Mapping> mappings,
                      MemoryRange within) {
  std::vector<int>& leavers = task.tree().leavingRelatives;
  std::erase_if(leavers, [&](int tid) { return !isReleasing(task.tree().tasks.find(tid)); });
  const bool someAreLeaving = !leavers.empty();
  PageCensus census = files.census(mappings, within);
  if (census.inherited.empty()) {
    return census;
  }
  for (const int tid : std::exchange(leavers, {})) {
    awaitOtherState(*task.tree().tasks.find(tid), "RD");
  }
  if (task.isExiting()) {
    for (const Task* thread : task.group().threads) {
      leavers.push_back(thread->tid());
    }
  } else {
    leavers.push_back(task.tid());
    task.currentCall().atExit.set<at_exit::StopSharingPages>();
  }
  return someAreLeaving ? files.census(mappings, within) : census;
}

// The kernel walks these lists after the stop, to wake those who wait for the thread's robust
// mutexes in shared memory; see get_robust_list(2).
Ranges robustLists(Task& task, SpaceFiles& files) {
  Ranges words;
  for (Task* thread : task.group().threads) {
    const std::uint64_t head = thread->state().history.robustList;
    const std::size_t size = thread->state().history.robustWordSize;
    if (head == 0) {
      continue;
    }
    include(words, {head, head + (3 * size)});
    std::string link(size, '\0');
    std::uint64_t entry = head;
    for (int i = 0; i <= ROBUST_LIST_LIMIT && files.read(entry, link) == size; ++i) {
      include(words, {entry, entry + size});
      entry = loadInteger(link, 0, size) & ~std::uint64_t{1};
      if (entry == head) {
        break;
      }
    }
  }
  return words;
}

// All that the process leaves behind at an exec or at its end.
Ranges wholeSpace(Task& task, SpaceFiles& files) {
  const SpaceHistory& history = *task.group().memory.history;
  const PageCensus census = takeCensus(task, files, files.mappings(kAllMemory), kAllMemory);
  return subtract(subtract(census.own, history.lent), robustLists(task, files));
}

bool hasLostTrack(Task& task) {
  const SpaceHistory& history = *task.group().memory.history;
  if (history.hasMovedLentPages) {
    noteUntouched(task, "the process has moved pages that it gave to vmsplice");
  } else if (history.unseenReader != nullptr) {
    noteUntouched(task, fmt::format("{} may still be reading it", history.unseenReader));
  }
  return history.hasMovedLentPages || history.unseenReader != nullptr;
}

// What is overwritten must be put back if the call fails, and nobody may look in between.
Ranges makeTentative(Task& task, SpaceFiles& files, const RawCall& call, const Ranges& ranges) {
  if (ranges.empty() || !foreignUsers(task).empty()) {
    return {};
  }
  if (totalSize(ranges) > kMostToSave) {
    noteUntouched(task, "a call that may fail releases over 1 GiB");
    return {};
  }
  for (Task* thread : task.group().threads) {
    if (thread != &task && !pauseThread(*thread) && !thread->isDying()) {
      noteUntouched(task, "a call that may fail releases it, and another thread does not stop");
      return {};
    }
  }
  auto tentative = savePages(task, call, files, ranges);
  task.group().memory.history->tentative = tentative;
  task.currentCall().atExit.add(at_exit::SettleRelease{tentative});
  return tentative->ranges;
}

// A search along PATH tries many names that do not exist.
bool isBoundToFail(const Path& program) {
  try {
    return !program.get().empty() && !program.facts().exists;
  } catch (const ArgumentError& error) {
    return error.blame() == ArgumentError::Blame::Program;
  }
}

std::optional<Release> releaseByExec(Task& task, const RawCall& call) {
  const std::size_t first = call.id == Sys::execveat ? 1 : 0;
  CallState state;
  state.begin(task.tracee(), call);
  if (!foreignUsers(task).empty() || isBoundToFail(Path(state, first))) {
    return std::nullopt;
  }
  state.begin(task.tracee(), call);
  CharPtr(state, first).lockVal();
  StringArray(state, first + 1).lockVal();
  StringArray(state, first + 2).lockVal();
  rewriteCall(task, stageArguments(state));

  SpaceFiles files(task);
  const Ranges ranges = hasLostTrack(task) ? Ranges{} : wholeSpace(task, files);
  return Release{Release::Cause::Exec, makeTentative(task, files, call, ranges)};
}

std::optional<Release> releaseByUnmapping(Task& task, const RawCall& call) {
  const Ranges given = rangesGivenBack(task, call);
  if (given.empty() || hasLostTrack(task)) {
    return std::nullopt;
  }
  SpaceFiles files(task);
  const MemoryRange hull{given.front().begin, given.back().end};
  const std::vector<Mapping> mappings = files.mappings(hull);
  Ranges& lent = task.group().memory.history->lent;
  Ranges ranges = subtract(intersect(takeCensus(task, files, mappings, hull).own, given), lent);
  if (ranges.empty() && intersect(given, lent).empty()) {
    return std::nullopt;
  }
  if (!isSureToRelease(task, files, call, given, mappings)) {
    ranges = makeTentative(task, files, call, ranges);
  } else if (call.id == Sys::munmap) {
    lent = subtract(lent, given);
  }
  return ranges.empty() ? std::nullopt : std::optional(Release{Release::Cause::Call, ranges});
}

// A thread that is killed just as it exits by itself skips its stop, so each of the others must be
// seen to have gone, or else to be at a stop that is still to come.
bool isLastUser(Task& task) {
  const std::optional<CallStop> stop = task.callStop();
  const std::optional<Registers> registers = task.registers();
  const AbiCall* row = stop && stop->abi != nullptr && registers
                           ? findAbiCall(*stop->abi, registers->callNumber(), 0)
                           : nullptr;
  const bool takesAllAlong = row == nullptr || row->id != Sys::exit;
  for (Task* thread : task.group().threads) {
    if (thread->isExiting() || thread->isDying()) {
      continue;
    }
    if (!takesAllAlong) {
      return false;
    }
    awaitOtherState(*thread, "R");
    if (!thread->isDying()) {
      return false;
    }
  }
  return std::ranges::all_of(foreignUsers(task), [](Task* user) { return user->isDying(); });
}

// As the supervisors have left it.
RawCall callToRun(Task& task) {
  const KernelCall& call = task.currentCall();
  const std::optional<Registers> registers =
      call.hasChangedRegisters() ? task.registers() : std::nullopt;
  const AbiTable& abi = *call.original.abi;
  return registers ? SpelledCall::decode(task.tracee(), abi, registers->callNumber(),
                                         registers->arguments(abi))
                         .raw
                   : call.original.raw;
}

bool isWatched(const Task& task) {
  return task.group().coverage.memory.releases && task.group().memory.history;
}

template <class Find>
std::optional<Release> unlessUnreadable(Task& task, Find find) {
  try {
    return find();
  } catch (const ArgumentError& error) {
    // A killed thread's call never runs.
    if (error.blame() == ArgumentError::Blame::Monitor && !task.isGone()) {
      noteUntouched(task, error.what());
    }
    return std::nullopt;
  }
}

}  // namespace

std::optional<Release> findReleaseByCall(Task& task) {
  if (isWatched(task) && !task.state().history.stopsAtEnd) {
    traceNotifiedCall(task);  // for isReadyToResume()
  }
  if (!isWatched(task) || !task.is<phase::AtEntry>() || task.currentCall().answer ||
      task.currentCall().original.row == nullptr ||
      std::exchange(task.currentCall().isCheckedForRelease, true)) {
    return std::nullopt;
  }
  return unlessUnreadable(task, [&]() -> std::optional<Release> {
    const RawCall call = callToRun(task);
    recordCall(task, call);
    // This is the last chance to get into a process that is not dumpable.
    if (call.id == Sys::exit_group) {
      SpaceFiles(task).mappings({});
      return std::nullopt;
    }
    const bool isExec = call.id == Sys::execve || call.id == Sys::execveat;
    return isExec ? releaseByExec(task, call) : releaseByUnmapping(task, call);
  });
}

std::optional<Release> findReleaseByEnd(Task& task) {
  if (!isWatched(task) || !isLastUser(task) ||
      std::exchange(task.group().memory.history->hasEnded, true)) {
    return std::nullopt;
  }
  return unlessUnreadable(task, [&]() -> std::optional<Release> {
    SpaceFiles files(task);
    return Release{Release::Cause::End, hasLostTrack(task) ? Ranges{} : wholeSpace(task, files)};
  });
}

std::shared_ptr<TentativeRelease> releaseThatHolds(const Task& task) {
  auto tentative = isWatched(task) ? task.group().memory.history->tentative.lock() : nullptr;
  return tentative && tentative->callerTid != task.tid() ? tentative : nullptr;
}

bool isReadyToResume(Task& task) {
  if (!isWatched(task) || task.isExiting() || task.isGone() || task.notification() != nullptr) {
    return true;
  }
  if (!std::exchange(task.state().history.stopsAtEnd, true)) {
    traceEnd(task);
  }
  return !task.kernel().hasBeenKilled(task.tid());
}

}  // namespace chaperone
