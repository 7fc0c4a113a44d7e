#include "own_terminals.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "handover.h"
#include "paths.h"
#include "proc_facts.h"

namespace confine {
namespace {

using namespace chaperone;

// Only the near end of a pseudo-terminal has this; see proc_pid_fdinfo(5).
std::optional<int> indexBehind(int id, const std::string& fd) {
  const auto index = numberIn(readProc(id, "fdinfo/" + fd), "tty-index");
  return index ? std::optional(static_cast<int>(*index)) : std::nullopt;
}

// Another set of terminals has the same numbers.
bool isOfOurSet(const std::string& link) {
  static const std::optional<struct stat> kOurs = statusOf("/dev/ptmx");
  const std::optional<struct stat> file = statusOf(link);
  return kOurs && file && file->st_dev == kOurs->st_dev && file->st_ino == kOurs->st_ino;
}

bool isOwn(const RtIfc& runtime, int index) {
  return std::ranges::any_of(runtime.treeProcesses(), [&](int pid) {
    return std::ranges::any_of(entriesOf(procOf(pid) + "/fd"), [&](const std::string& fd) {
      return indexBehind(pid, fd) == index && isOfOurSet(procOf(pid) + "/fd/" + fd);
    });
  });
}

std::optional<int> indexOfDevice(dev_t device) {
  return major(device) == UNIX98_PTY_SLAVE_MAJOR ? std::optional(static_cast<int>(minor(device)))
                                                 : std::nullopt;
}

// By proc_pid_stat(5), in which the name may hold anything.
std::optional<int> controllingTerminalOf(int pid) {
  constexpr std::size_t kAfterName = 4;
  const std::string line = readProc(pid, "stat");
  const std::vector<std::string> fields =
      splitAt(line.substr(std::min(line.rfind(')') + 2, line.size())), ' ');
  const std::optional<int> device =
      fields.size() > kAfterName ? parseNumber(fields[kAfterName], INT_MAX) : std::nullopt;
  return device ? indexOfDevice(static_cast<dev_t>(*device)) : std::nullopt;
}

std::optional<int> indexNamedBy(const RtIfc& runtime, const std::string& path) {
  if (path == "/dev/tty") {
    return controllingTerminalOf(runtime.pid());
  }
  return parentOf(path) == "/dev/pts" ? parseNumber(nameOf(path), INT_MAX) : std::nullopt;
}

std::int64_t openFor(CallContext& context, int index, std::int64_t flags) {
  const int fd =
      ::open(("/dev/pts/" + std::to_string(index)).c_str(),
             static_cast<int>(flags & (O_ACCMODE | O_NONBLOCK | O_APPEND)) | O_NOCTTY | O_CLOEXEC);
  if (fd < 0) {
    return -errno;
  }
  // The number could have passed to another program's terminal, but not while we have it open.
  const std::int64_t result = isOwn(context.runtime, index)
                                  ? handOver(context.runtime, fd, (flags & O_CLOEXEC) != 0)
                                  : -EACCES;
  ::close(fd);
  if (result >= 0 && (flags & O_NOCTTY) == 0 && (flags & O_ACCMODE) != O_WRONLY) {
    context.runtime.makeCall(Sys::ioctl, {result, TIOCSCTTY, 0});  // as an open would, if it can
  }
  return result;
}

bool answer(CallContext& context, std::optional<int> index, std::int64_t flags) {
  if (!index || !isOwn(context.runtime, *index) ||
      context.sandbox.files.denied().find("/dev/pts/" + std::to_string(*index)) != nullptr) {
    return false;
  }
  if (context.hasLastWord()) {
    context.verdict.answer = openFor(context, *index, flags);
  }
  return true;
}

}  // namespace

bool isOwnTerminal(const RtIfc& runtime, const std::string& path) {
  const std::optional<int> index = indexNamedBy(runtime, path);
  return index && isOwn(runtime, *index);
}

void OwnTerminals::addCreatingCalls(Subscription& calls) {
  calls.add(Sys::ioctl, {{1, Compare::Equal, TIOCSPTLCK}});
  calls.add(Sys::ioctl, {{1, Compare::Equal, TIOCGPTPEER}});
}

void OwnTerminals::addUsingCalls(Subscription& calls) {
  calls.add(Sys::open, {{1, Compare::Equal, 0, O_DIRECTORY | O_PATH}});
  calls.add(Sys::openat, {{2, Compare::Equal, 0, O_DIRECTORY | O_PATH}});
}

bool OwnTerminals::handle(CallContext& context) {
  const Call& call = context.call;
  if (call.id() == Sys::ioctl && call.value(1) == TIOCSPTLCK) {
    if (!isWatching_) {
      Subscription calls;
      addUsingCalls(calls);
      context.runtime.watchInTree(calls);
      isWatching_ = true;
    }
    return true;
  }
  if (call.id() == Sys::ioctl && call.value(1) == TIOCGPTPEER) {
    return answer(context, indexBehind(context.runtime.tid(), std::to_string(call.value(0))),
                  call.value(2));
  }
  if (!isWatching_ || (call.id() != Sys::open && call.id() != Sys::openat)) {
    return false;
  }
  const std::size_t index = call.id() == Sys::open ? 0 : 1;
  const std::int64_t flags = call.value(index + 1);
  if ((flags & (O_DIRECTORY | O_PATH | O_EXCL)) != 0) {
    return false;
  }
  // A lookup of our own, which leaves the call's name free for a verdict.
  const std::string& name = call.arg<Path>(index).absolute();
  const bool mayBeTerminal = isWithin(name, "/dev") || isWithin(name, "/proc");
  return mayBeTerminal &&
         answer(context, indexNamedBy(context.runtime, context.runtime.resolve(name)), flags);
}

}  // namespace confine
