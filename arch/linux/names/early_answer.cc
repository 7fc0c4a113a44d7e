#include "arch/linux/names/early_answer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "arch/linux/abi/abi_table.h"
#include "arch/linux/names/held_lookup.h"
#include "arch/linux/task/task.h"
#include "arch/linux/task/task_memory.h"

namespace chaperone {
namespace {

using Answer = std::optional<std::int64_t>;

// The kernel is left to deal with a bad buffer, and with one on a stack that must grow first.
template <class Status>
Answer deliver(Task& task, std::int64_t buffer, const Status& status) {
  const std::string_view bytes(reinterpret_cast<const char*>(&status), sizeof status);
  const std::size_t count = writeMemory(task, Address{static_cast<std::uint64_t>(buffer)}, bytes);
  return count == bytes.size() ? Answer(0) : std::nullopt;
}

Answer answerStatx(Task& task, const RawCall& probe, const Descriptor& target) {
  // Without the flag it would mount what our handle has left unmounted.
  struct statx status{};
  if ((probe.args[2] & AT_NO_AUTOMOUNT) == 0 ||
      ::statx(target.get(), "", AT_EMPTY_PATH, static_cast<unsigned>(probe.args[3]), &status) !=
          0) {
    return std::nullopt;
  }
  return deliver(task, probe.args[4], status);
}

Answer answerAccess(const Descriptor& target, std::int64_t mode) {
  if (::syscall(SYS_faccessat2, target.get(), "", mode, AT_EMPTY_PATH) == 0) {
    return 0;
  }
  return errno == EACCES ? Answer(-EACCES) : std::nullopt;
}

// The monitor sees more of itself there than the program may, wherever procfs is mounted. It has
// no device, and this block size, which few others share.
bool looksLikeProcfs(const struct stat& status) {
  return major(status.st_dev) == 0 && status.st_blksize == 1024;
}

// fs.protected_symlinks, the mount option nosymfollow or a security module may stop it.
bool kernelFollowsAlike(const PathQuery& query, const PathWalk& walk) {
  if (!query.path.starts_with('/')) {
    return false;
  }
  struct stat status{};
  if (::fstatat(AT_FDCWD, std::string(query.path).c_str(), &status,
                query.followLast ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
    return errno == ENOENT && walk.isPlainlyAbsent;
  }
  return walk.isPlainlyPresent && status.st_dev == walk.status.st_dev &&
         status.st_ino == walk.status.st_ino;
}

bool wantsStat(Sys call) {
  return call == Sys::stat || call == Sys::lstat || call == Sys::newfstatat;
}

// Fills in the probe's buffer and returns its result, or leaves the call to the kernel.
Answer answerFromWalk(Task& task, const RawCall& probe, const PathQuery& query,
                      const PathWalk& walk) {
  const bool isPlain =
      walk.isPlainlyAbsent || (walk.isPlainlyPresent && !looksLikeProcfs(walk.status));
  if (!isPlain || (walk.passesLink && !kernelFollowsAlike(query, walk))) {
    return std::nullopt;
  }
  if (walk.isPlainlyAbsent) {
    return -ENOENT;
  }
  if (wantsStat(probe.id)) {
    // Only the native ABI has our `struct stat`.
    return probe.abi == abiTables().front().name
               ? deliver(task, probe.args[probe.id == Sys::newfstatat ? 2 : 1], walk.status)
               : std::nullopt;
  }
  if (probe.id == Sys::statx) {
    return answerStatx(task, probe, walk.handle);
  }
  if (probe.id == Sys::access || probe.id == Sys::faccessat || probe.id == Sys::faccessat2) {
    return answerAccess(walk.handle, probe.args[probe.id == Sys::access ? 1 : 2]);
  }
  return std::nullopt;
}

}  // namespace

std::optional<ProbeOutcome> answerEarly(Task& task, const RawCall& probe, const PathQuery& query) {
  // A filter that is still to come may keep the call from looking at all.
  if (task.currentCall().enteredBeforeFilter() || !sharesOurRoot(task) || !hasOurRights(task)) {
    return std::nullopt;
  }
  PathWalk walk = walkFor(task, query, wantsStat(probe.id) ? WalkNeeds::Name : WalkNeeds::Handle);
  const Answer result = answerFromWalk(task, probe, query, walk);
  return ProbeOutcome{std::move(walk.resolution), result};
}

}  // namespace chaperone
