#include "fence_fit.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <set>
#include <utility>

#include "commands_rights.h"
#include "handover.h"
#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;

// Landlock marks the kernel's object for a file. These find the same one at each lookup, as those
// on a block device do. Of others, such as the shares of a container's host, we cannot know.
constexpr std::array kSteadyFileSystems{"btrfs", "zfs",    "bcachefs", "tmpfs", "devtmpfs",
                                        "ramfs", "rootfs", "overlay",  "nfs",   "nfs4"};

// 9p does only with this cache, which newer kernels show as a number.
constexpr std::array kLooseCache{"loose", "cache=loose", "cache=f", "cache=0xf"};

// By proc_pid_mountinfo(5), since statfs(2) on 9p gives the type that the server has.
std::set<std::string> findUnsteadyDevices() {
  constexpr std::size_t kMaxSize = std::size_t{64} << 20;
  std::set<std::string> devices;
  for (const std::string& line : splitAt(readStart("/proc/self/mountinfo", kMaxSize), '\n')) {
    const std::vector<std::string> fields = splitAt(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (fields.end() - dash < 2 || std::ranges::count(kSteadyFileSystems, dash[1]) > 0) {
      continue;
    }
    const std::vector<std::string> options = splitAt(fields.back(), ',');
    if (dash[1] != "9p" || std::ranges::find_first_of(options, kLooseCache) == options.end()) {
      devices.insert(fields.at(2));
    }
  }
  return devices;
}

bool isSteady(const std::string& path, dev_t device) {
  if (major(device) != 0 || isWithin(path, "/sys") || isWithin(path, "/dev")) {
    return true;
  }
  static const std::set<std::string> kUnsteady = findUnsteadyDevices();
  return !kUnsteady.contains("0:" + toText(minor(device)));
}

void addOpens(Subscription& calls) {
  calls.add(Sys::open, {{1, Compare::Equal, 0, O_PATH}});
  calls.add(Sys::openat, {{2, Compare::Equal, 0, O_PATH}});
}

// With the command's rights and umask, and by the very name that was judged.
std::int64_t openFor(RtIfc& runtime, const std::string& path, int flags, mode_t mode) {
  constexpr int kOctal = 8;
  constexpr int kKnownFlags = O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_DIRECTORY |
                              O_NOFOLLOW | O_SYNC | O_DIRECT | O_NOATIME | kUnnamed;
  const bool makesFile = (flags & (O_CREAT | kUnnamed)) != 0;
  open_how how{
      .flags = static_cast<unsigned>((flags & kKnownFlags) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
      .mode = makesFile ? mode & ACCESSPERMS : 0,
      .resolve = RESOLVE_NO_SYMLINKS};
  const CommandsRights rights;
  const mode_t own = ::umask(static_cast<mode_t>(
      numberIn(readProc(runtime.tid(), "status"), "Umask", kOctal).value_or(S_IRWXG | S_IRWXO)));
  const auto fd =
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how));
  ::umask(own);
  if (fd < 0) {
    return -errno;
  }
  ::fcntl(fd, F_SETFL, flags);
  const std::int64_t result = handOver(runtime, fd, (flags & O_CLOEXEC) != 0);
  ::close(fd);
  return result;
}

}  // namespace

bool FenceFit::takeOver(Fence& fence, bool areFilesNamed) {
  bool isExact = true;
  for (Fence::Rule& rule : fence.rules) {
    auto status = isWithin(rule.path, "/proc") ? std::nullopt : statusOf(rule.path);
    while (status && !isSteady(rule.path, status->st_dev) && rule.path != "/") {
      rule.path = parentOf(rule.path);
      status = statusOf(rule.path);
      isExact = false;
    }
    if (!status || (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))) {
      continue;
    }
    const auto [grant, isNew] =
        grants_.try_emplace(rule.path, Grant{0, status->st_dev, status->st_ino});
    grant->second.rights |= rule.rights;
    if (isNew && !isWithin(rule.path, "/sys")) {
      directories_[parentOf(rule.path)].granted.push_back(rule.path);
    }
  }
  isWatching_ = areFilesNamed;
  return isExact;
}

void FenceFit::addCalls(Setup& setup) const {
  if (!grants_.empty()) {
    addOpens(isWatching_ ? setup.entries() : setup.laterEntries());
    setup.entries().add(Sys::landlock_restrict_self);
  }
}

// The fence keeps the old file from being freed, so no other can get its number.
bool FenceFit::isIntact(const std::string& path, const Grant& grant) {
  const auto status = entryStatusOf(path);
  return status && status->st_dev == grant.device && status->st_ino == grant.inode;
}

bool FenceFit::hasLostAny(const std::string& path, Directory& directory) const {
  const auto status = statusOf(path);
  if (status && status->st_ino == directory.inode &&
      status->st_ctim.tv_sec == directory.lastChange.tv_sec &&
      status->st_ctim.tv_nsec == directory.lastChange.tv_nsec) {
    return false;
  }
  // A further change within the clock's tick would leave the same time.
  const bool isSettled = status && status->st_ctim.tv_sec < std::time(nullptr) - 1;
  directory.inode = isSettled ? status->st_ino : 0;
  directory.lastChange = isSettled ? status->st_ctim : timespec{};
  return std::ranges::any_of(directory.granted, [&](const std::string& granted) {
    return !isIntact(granted, grants_.at(granted));
  });
}

void FenceFit::look(RtIfc& runtime) {
  for (auto& [path, directory] : directories_) {
    if (!isWatching_ && hasLostAny(path, directory)) {
      startWatching(runtime);
    }
  }
}

void FenceFit::startWatching(RtIfc& runtime) {
  if (!std::exchange(isWatching_, true) && !grants_.empty()) {
    Subscription calls;
    addOpens(calls);
    try {
      runtime.watchInTree(calls);
    } catch (const ArgumentError&) {
      return;  // an open that is under way meets the fence, which is safe
    }
  }
}

// The grant at or above this name that the fence no longer knows by it.
const std::string* FenceFit::findLost(std::string path) const {
  for (; path.starts_with('/') && path != "/"; path = parentOf(path)) {
    if (const auto grant = grants_.find(path);
        grant != grants_.end() && !isIntact(path, grant->second)) {
      return &grant->first;
    }
  }
  return nullptr;
}

void FenceFit::handle(CallContext& context, bool isJudged) try {
  const Call& call = context.call;
  if (grants_.empty()) {
    return;
  }
  if (call.id() == Sys::landlock_restrict_self) {
    hasOwnFence_ = true;
  } else if (call.id() == Sys::open || call.id() == Sys::openat) {
    if (isWatching_ || isJudged) {
      handleOpen(context, isJudged);
    }
  } else if (call.info().has(Effect::NamesWatch) && !isWatching_) {
    // A program that watches a granted file, as `tail -F` does, opens the new one at once.
    const std::string& path = call.arg<Path>(findPath(call.info()).value_or(0)).resolved();
    if (directories_.contains(path) || (grants_.contains(path) && !isDirectory(path))) {
      startWatching(context.runtime);
    }
  } else if (call.info().has(Effect::NamesRun)) {
    look(context.runtime);
    if (isWatching_ && call.id() == Sys::execve) {
      handleExec(context);
    }
  }
} catch (const ArgumentError&) {
  return;  // the fence decides
}

void FenceFit::handleOpen(CallContext& context, bool isJudged) {
  const std::size_t index = context.call.id() == Sys::open ? 0 : 1;
  const auto flags = static_cast<int>(context.call.value(index + 1));
  const auto path = context.call.arg<Path>(index);
  if ((flags & O_PATH) != 0) {
    return;
  }
  if (!isJudged) {
    // The fence stands behind this verdict, so it needs no lock. It keeps a file that has been
    // moved away from being granted under its new name.
    CallContext unlocked{context.runtime, context.call, context.sandbox, false};
    judge(unlocked);
    context.verdict = std::move(unlocked.verdict);
  }
  const std::string* lost = findLost(path.resolved());
  const FileFacts& facts = path.facts();
  const bool isPlain =
      facts.exists ? S_ISREG(facts.mode) || S_ISDIR(facts.mode) : (flags & O_CREAT) != 0;
  // We would take the program past a fence of its own, too.
  if (!context.verdict.denials.empty() || context.verdict.answer || lost == nullptr || !isPlain ||
      hasOwnFence_ || !context.hasLastWord()) {
    return;
  }
  context.verdict.answer = openFor(context.runtime, path.resolved(), flags,
                                   static_cast<mode_t>(context.call.value(index + 2)));
  if ((grants_.at(*lost).rights & kMayArrange) != 0 && !std::exchange(hasWarned_, true)) {
    context.runtime.log(
        "{} has been replaced from outside; the command can open files in the new directory, and "
        "do no more there unless it runs with --engine monitor",
        *lost);
  }
}

// No descriptor of ours would get a program past the fence, so the command runs a copy. To widen
// the fence to its directory would leave the other files there to a verdict that outsiders can
// race.
void FenceFit::handleExec(CallContext& context) {
  constexpr std::size_t kLargestProgram = std::size_t{1} << 30;
  auto path = context.call.arg<Path>(0);
  const std::string file = path.resolved();
  if (findLost(file) == nullptr || !S_ISREG(path.facts().mode) || hasOwnFence_ ||
      !context.hasLastWord()) {
    return;
  }
  const CommandsRights rights;
  open_how how{.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  const auto fd =
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, file.c_str(), &how, sizeof how));
  struct stat status{};
  if (fd >= 0 && ::fstat(fd, &status) == 0 && ::access(file.c_str(), X_OK) == 0 &&
      std::cmp_less(status.st_size, kLargestProgram)) {
    const std::string name = ".replaced-" + toText(status.st_ino) + "-" +
                             toText(status.st_ctim.tv_sec) + "-" + toText(status.st_ctim.tv_nsec);
    try {
      if (!copies_.contains(name)) {
        copies_[name] = context.sandbox.directory.addOwnFile(name, readUpTo(fd, kLargestProgram),
                                                             S_IRUSR | S_IXUSR);
      }
      path.set(copies_[name]);
    } catch (const Error& error) {
      context.runtime.log("{} has been replaced from outside, and cannot be run: {}", file,
                          error.what());
    }
  }
  ::close(fd);
}

}  // namespace confine
