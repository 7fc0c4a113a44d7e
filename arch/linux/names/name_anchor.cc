#include "arch/linux/names/name_anchor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "arch/linux/host/proc_files.h"
#include "arch/linux/names/gate_rules.h"
#include "arch/linux/names/held_lookup.h"
#include "arch/linux/task/injector.h"
#include "arch/linux/task/region_setup.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/tree.h"

namespace chaperone {
namespace {

constexpr int kMaxAttempts = 8;
constexpr int kOutOfTheWay = 950;  // below the usual limit, and above what programs choose
constexpr int kAnchorFlags = O_PATH | O_CLOEXEC;

[[noreturn]] void refuse(int code, std::string_view cause) {
  throw ArgumentError(code, ArgumentError::Blame::Monitor,
                      fmt::format("cannot tie the call to the file that was checked: {}", cause));
}

// The part of a name that leads to its anchor, and what is left for the call to look up.
struct Parts {
  std::string_view head;
  std::string_view tail;
  bool isWhole = false;
};

Parts split(const PathQuery& query, bool exists) {
  const std::string_view name = query.path;
  const std::size_t lastStart = name.rfind('/', name.find_last_not_of('/')) + 1;
  const std::string_view last = name.substr(lastStart);
  if (exists && !query.namesEntry && (name.ends_with('/') || last == "." || last == "..")) {
    return {name, "/", true};
  }
  if (exists && query.followLast) {
    return {name, "", true};
  }
  return {name.substr(0, lastStart), name.substr(std::max<std::size_t>(lastStart, 1) - 1)};
}

std::int64_t stageBytes(Task& task, std::string_view bytes) {
  const Slot slot = stage(task, bytes.size() + 1);
  bytes.copy(slot.bytes.data(), bytes.size());
  return static_cast<std::int64_t>(toNumber(slot.address));
}

// The lowest free number belongs to the call's own result, or to another thread's next one.
std::int64_t moveOutOfTheWay(Injector& injector, std::int64_t low) {
  InjectedCall copy = injector.call(Sys::fcntl, {low, F_DUPFD_CLOEXEC, kOutOfTheWay});
  if (copy.result().value_or(-1) < 0) {
    copy = injector.call(Sys::fcntl, {low, F_DUPFD_CLOEXEC, low});
  }
  injector.call(Sys::close, {low});
  return copy.resultOrThrow();
}

// The descriptor, or the error that the program's own lookup meets.
std::int64_t openAnchor(Task& task, Sys call, const ArgValues& args) {
  holdDescriptors(task);
  Injector injector(task);
  for (const std::optional<InjectionFailure> objection :
       {injector.objectionTo(call, args), injector.objectionTo(Sys::close, {})}) {
    if (objection) {
      refuse(EPERM, describe(*objection));
    }
  }
  std::int64_t fd = injector.call(call, args).resultOrThrow();
  const bool givesDescriptor =
      callInfo(task.currentCall().original.raw.id).result == ResultKind::Descriptor;
  if (fd >= 0 && (givesDescriptor || task.group().coverage.watchesDescriptors)) {
    fd = moveOutOfTheWay(injector, fd);
  }
  if (fd == -EMFILE) {
    refuse(EMFILE, "the process has no descriptor to spare");
  }
  if (fd >= 0) {
    task.currentCall().atExit.add(at_exit::CloseAnchor{static_cast<int>(fd)});
  }
  return fd;
}

bool isSameFile(const Resolution& one, const Resolution& other) {
  return one.error == 0 && other.error == 0 && one.path == other.path &&
         one.facts.device == other.facts.device && one.facts.inode == other.facts.inode;
}

std::string linkTo(std::int64_t anchor) { return fmt::format("/proc/thread-self/fd/{}", anchor); }

// We cannot see what a non-dumpable process has opened, so it opens the resolved path, which then
// must hold no link.
void anchorUnseen(Task& task, const Parts& parts, Resolution& found) {
  if (!found.path.starts_with('/') || !viewpointOf(task).inheritsOurRoot) {
    refuse(EACCES, "the process is not dumpable");
  }
  const std::size_t size = parts.isWhole ? found.path.size() : found.path.rfind('/') + 1;
  const open_how how{.flags = kAnchorFlags, .mode = 0, .resolve = RESOLVE_NO_SYMLINKS};
  const std::int64_t anchor =
      openAnchor(task, Sys::openat2,
                 {AT_FDCWD, stageBytes(task, found.path.substr(0, size)),
                  stageBytes(task, {reinterpret_cast<const char*>(&how), sizeof how}), sizeof how});
  found.error = errorIn(anchor);
  found.substitute = linkTo(anchor).append(parts.tail);
}

// False if the name has changed its meaning between our lookup and the thread's.
bool anchor(Task& task, const PathQuery& query, const Parts& parts, Resolution& found) {
  const PathQuery head{.path = parts.head, .directory = query.directory};
  const Resolution expected =
      parts.isWhole ? found : walkFor(task, head, WalkNeeds::Error).resolution;
  const std::int64_t anchor =
      openAnchor(task, Sys::openat,
                 {query.directory.value_or(AT_FDCWD), stageBytes(task, parts.head), kAnchorFlags});
  if (anchor < 0) {
    found.error = errorIn(anchor);
    return true;
  }
  found.substitute = linkTo(anchor);
  const PathWalk held = walkAndHold(task, {.path = found.substitute});
  if (held.passesUnsteadyLink || !isSameFile(held.resolution, expected)) {
    return false;
  }
  found.passesOutsider |= expected.passesOutsider;
  found.substitute.append(parts.tail);
  PathQuery rest = query;
  rest.path = found.substitute;
  if (parts.isWhole) {
    return true;
  }
  const PathWalk last = walkAndHold(task, rest);
  return !last.passesUnsteadyLink && isSameFile(last.resolution, found);
}

}  // namespace

Resolution holdOrAnchor(Task& task, const PathQuery& query) {
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    PathWalk walk = walkAndHold(task, query);
    Resolution& found = walk.resolution;
    if (query.holdsFile && found.error == 0 && !found.facts.exists) {
      found.error = ENOENT;
    }
    const KernelCall& call = task.currentCall();
    const bool isPastVerdict = call.answer || call.hasChangedRegisters();
    const Parts parts = split(query, found.facts.exists);
    // With RESOLVE_IN_ROOT the kernel follows no magic link.
    if (found.error != 0 || isPastVerdict || query.directoryIsRoot ||
        (!walk.passesUnsteadyLink && (!query.holdsFile || parts.head.empty()))) {
      return std::move(found);
    }
    if (parts.head.empty()) {
      break;
    }
    if (!walk.passesUnsteadyLink && readProcLink(task.tid(), "root").empty()) {
      anchorUnseen(task, parts, found);
      return std::move(found);
    }
    if (anchor(task, query, parts, found)) {
      return std::move(found);
    }
  }
  refuse(EACCES, "its name keeps changing, or ends in a link to another process's missing file");
}

}  // namespace chaperone
