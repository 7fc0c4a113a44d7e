// ioctl(2) can type into a terminal, and change a file through a descriptor that is read-only.

#include <linux/fs.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "judge.h"

namespace confine {
namespace {

using namespace chaperone;

constexpr std::uint64_t kTypeBits = _IOC_TYPEMASK << _IOC_TYPESHIFT;
constexpr std::int64_t kTerminalType = 'T' << _IOC_TYPESHIFT;
constexpr std::int64_t kSocketType = SOCK_IOC_TYPE << _IOC_TYPESHIFT;

// They type, take over the console, or change how the terminal works for whoever comes next.
constexpr std::array<std::int64_t, 5> kTerminalAttacks{TIOCSTI, TIOCLINUX, TIOCCONS, TIOCSETD,
                                                       TIOCEXCL};

// They choose who gets SIGIO.
constexpr std::array<std::int64_t, 2> kOwnerSetters{FIOSETOWN, SIOCSPGRP};

// They need a writable descriptor, or only ask; cp(1) makes one for each file.
constexpr std::array<std::int64_t, 4> kCopying{FICLONE, FICLONERANGE, FIGETBSZ,
                                               _IOC(_IOC_READ | _IOC_WRITE, 'f', 11, 32)};

// A request's direction bits are no guide: some that change a file claim only to read.
constexpr std::array<std::int64_t, 5> kAttributeGetters{
    FS_IOC_GETFLAGS, FS_IOC32_GETFLAGS, FS_IOC_FSGETXATTR, FS_IOC_GETVERSION, FS_IOC32_GETVERSION};
constexpr std::array<std::int64_t, 3> kAttributeSetters{FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS,
                                                        FS_IOC_FSSETXATTR};

bool isAmong(std::int64_t request, std::span<const std::int64_t> requests) {
  return std::ranges::find(requests, request) != requests.end();
}

void judgeIoctl(CallContext& context) {
  if (context.integer(1) == FIOASYNC) {
    return;
  }
  const std::int64_t request = context.integer(1);
  if (isAmong(request, kTerminalAttacks)) {
    return context.forbid("may not type into the terminal or take it over");
  }
  if (isAmong(request, kOwnerSetters)) {
    return context.forbid("may not direct signals this way");
  }
  const Integer fd = context.locked(context.call.arg<Integer>(0));
  const auto file = context.runtime.descriptor(static_cast<int>(fd.get()));
  const FilePolicy& files = context.sandbox.files;
  const bool isDevice = S_ISCHR(file.facts.mode) || S_ISBLK(file.facts.mode);
  const bool isTerminal = file.path.starts_with("/dev/tty") || file.path.starts_with("/dev/pts/") ||
                          file.path == "/dev/console";
  const bool onlyAsks = isAmong(request, kAttributeGetters);
  const FileRights rights = files.isGuarded(file.path) || files.findReadOnly(file.path) != nullptr
                                ? 0
                                : files.rightsOn(file.path, file.facts);
  if (!file.facts.exists) {
    context.verdict.answer = -EBADF;
  } else if (isAmong(request, kAttributeSetters)) {
    if ((rights & kMayArrange) == 0 || files.denied().find(file.path) != nullptr) {
      context.forbid("may not change the flags of " + file.path, EACCES);
    }
  } else if (!onlyAsks && (!isDevice || isTerminal || (rights & kMayWrite) == 0)) {
    context.forbid("may not send this request to " + file.path, ENOTTY, true);
  }
}

}  // namespace

// The other requests for terminals and sockets only ask, or need a capability.
void addIoctlCalls(Subscription& calls) {
  Condition unusual{{1, Compare::NotEqual, kTerminalType, kTypeBits},
                    {1, Compare::NotEqual, kSocketType, kTypeBits}};
  for (const std::int64_t request : kCopying) {
    unusual.push_back({1, Compare::NotEqual, request});
  }
  calls.add(Sys::ioctl, unusual);
  for (const std::int64_t request : kTerminalAttacks) {
    calls.add(Sys::ioctl, {{1, Compare::Equal, request}});
  }
  for (const std::int64_t request : kOwnerSetters) {
    calls.add(Sys::ioctl, {{1, Compare::Equal, request}});
  }
}

Judge ioctlJudgeFor(const CallInfo& call) {
  return call.id == Sys::ioctl ? Judge{Effect::NamesVaries | Effect::OthersVaries, judgeIoctl}
                               : Judge{};
}

}  // namespace confine
