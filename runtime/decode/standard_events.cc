#include "runtime/decode/standard_events.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <ranges>

#include "runtime/call/call_state.h"

namespace chaperone {
namespace {

template <class Visit>
void forEachPart(const StandardEvent& event, Visit visit) {
  for (const auto part : std::views::split(event.calls, ' ')) {
    visit(std::string_view(part.begin(), part.end()));
  }
}

bool hasCall(const StandardEvent& event, std::string_view call) {
  bool isFound = false;
  forEachPart(event, [&](std::string_view part) {
    const StandardEvent* inner = findStandardEvent(part);
    isFound |= inner != nullptr ? hasCall(*inner, call) : part == call;
  });
  return isFound;
}

std::int64_t valueOf(const Call& call, std::string_view name) {
  return call.value(call.findArg(name).value_or(0));
}

// Nothing for a call that is no open(2).
std::optional<std::int64_t> openFlags(const Call& call) {
  switch (call.id()) {
    case Sys::open:
    case Sys::openat:
      return valueOf(call, "flags");
    case Sys::openat2:
      return call.arg<Struct<open_how>>(2).get().flags;
    default:
      return std::nullopt;
  }
}

bool opensWithAny(const Call& call, std::int64_t wanted) {
  const std::optional<std::int64_t> flags = openFlags(call);
  return !flags || ((*flags & O_PATH) == 0 && (*flags & wanted) != 0);
}

bool opensToRead(const Call& call) {
  const std::int64_t flags = openFlags(call).value_or(O_RDONLY);
  return (flags & O_PATH) == 0 && (flags & O_ACCMODE) != O_WRONLY;
}

bool opensToWrite(const Call& call) {
  return call.id() == Sys::acct ? call.value(0) != 0 : opensWithAny(call, O_ACCMODE | O_TRUNC);
}

bool creates(const Call& call) {
  return call.id() == Sys::bind ? call.arg<SockAddr>(1).get().unixPath().has_value()
                                : opensWithAny(call, O_CREAT | (O_TMPFILE & ~O_DIRECTORY));
}

bool probesName(const Call& call) {
  const bool takesDirectory = call.info().args[0].meaning == IntMeaning::DirDescriptor;
  return !takesDirectory || call.id() == Sys::faccessat || call.id() == Sys::name_to_handle_at ||
         !call.arg<Path>(1).get().empty();
}

bool setsAttributes(const Call& call) {
  constexpr std::array<std::int64_t, 3> kRequests{FS_IOC_SETFLAGS, FS_IOC32_SETFLAGS,
                                                  FS_IOC_FSSETXATTR};
  return call.id() != Sys::ioctl || std::ranges::count(kRequests, call.value(1)) > 0;
}

bool mapsNoAnonymousMemory(const Call& call) {
  return call.id() != Sys::mmap || (valueOf(call, "flags") & MAP_ANONYMOUS) == 0;
}

bool writesDescriptor(const Call& call) {
  if (call.id() == Sys::ioctl) {
    return call.value(1) == FICLONE || call.value(1) == FICLONERANGE;
  }
  return call.id() != Sys::mmap ||
         (mapsNoAnonymousMemory(call) && (valueOf(call, "flags") & MAP_SHARED) != 0 &&
          stateOf(call).tracee().isOpenForWriting(static_cast<int>(valueOf(call, "fd"))));
}

// Whether the call's first argument is an address in a file's mapping, among so many bytes.
bool reachesMappedFile(const Call& call, std::int64_t size, bool mustBeShared) {
  const auto start = static_cast<std::uint64_t>(call.value(0));
  return std::ranges::any_of(stateOf(call).tracee().inspect(false)->mappings(
                                 {start, start + static_cast<std::uint64_t>(size)}),
                             [&](const Mapping& mapping) {
                               return mapping.inode != 0 && (mapping.shared || !mustBeShared);
                             });
}

bool growsMappedFile(const Call& call, bool mustBeShared) {
  return call.value(2) > call.value(1) && reachesMappedFile(call, 1, mustBeShared);
}

bool readsData(const Call& call) {
  return call.id() == Sys::mremap ? growsMappedFile(call, false) : mapsNoAnonymousMemory(call);
}

bool writesData(const Call& call) {
  return call.id() == Sys::mremap
             ? growsMappedFile(call, true)
             : call.id() != Sys::ftruncate && call.id() != Sys::ioctl && writesDescriptor(call);
}

bool runsCode(const Call& call) {
  if (!call.findArg("prot")) {
    return true;
  }
  return (valueOf(call, "prot") & PROT_EXEC) != 0 &&
         (call.id() == Sys::mmap ? mapsNoAnonymousMemory(call)
                                 : reachesMappedFile(call, call.value(1), false));
}

// Of the file that the call writes to, makes or removes.
FileFacts factsOfObject(const Call& call) {
  const auto args = call.info().args;
  for (std::size_t i = args.size(); i-- > 0;) {
    if (args[i].kind == ArgKind::Path) {
      return call.arg<Path>(i).facts();
    }
  }
  if (call.id() == Sys::bind) {
    return call.arg<SockAddr>(1).facts();
  }
  const auto fd = static_cast<int>(valueOf(call, call.findArg("out_fd") ? "out_fd" : "fd"));
  return stateOf(call)
      .tracee()
      .resolve({.directory = fd, .emptyNamesDirectory = true}, false)
      .facts;
}

bool changesFile(const Call& call) {
  const auto is = [&](std::string_view event) {
    const StandardEvent& other = *findStandardEvent(event);
    return hasCall(other, call.info().name) && other.holds(call);
  };
  if (is("fileRename") || is("fileAttr")) {
    return true;
  }
  const FileFacts file = factsOfObject(call);
  const bool keepsData = !file.exists || S_ISREG(file.mode) || S_ISBLK(file.mode);
  return (keepsData && (is("fileWrite") || is("writeFd"))) ||
         is(file.exists ? "fileRemove" : "fileCreate");
}

bool spawnsProcess(const Call& call) {
  if (call.id() == Sys::clone3) {
    return (call.arg<Struct<clone_args>>(0).get().flags & CLONE_THREAD) == 0;
  }
  return call.id() != Sys::clone || (call.value(0) & CLONE_THREAD) == 0;
}

bool setsUser(const Call& call) {
  for (std::size_t i = 0; i < call.info().args.size(); ++i) {
    if (call.value(i) != UINT32_MAX) {
      return true;
    }
  }
  return false;
}

bool namesReceiver(const Call& call) {
  if (call.id() == Sys::connect) {
    return true;
  }
  const SockAddr receiver =
      call.id() == Sys::sendto ? call.arg<SockAddr>(4) : call.arg<Message>(1).peer();
  return !receiver.get().bytes().empty();
}

constexpr std::array kEvents{
    StandardEvent{"fileOpen", "fileOpenWith uselib open_tree open_tree_attr"},
    StandardEvent{"fileOpenWith", "open openat openat2 creat"},
    StandardEvent{"fileRead", "open openat openat2 uselib", opensToRead},
    StandardEvent{"fileWrite", "fileOpenWith truncate ftruncate swapon acct", opensToWrite},
    StandardEvent{"fileCreate", "fileOpenWith mkdir mkdirat mknod mknodat fileLink fileRename bind",
                  creates},
    StandardEvent{"fileProbe",
                  "stat lstat statfs access faccessat readlink name_to_handle_at getxattr "
                  "lgetxattr listxattr llistxattr newfstatat statx faccessat2 readlinkat "
                  "getxattrat listxattrat file_getattr",
                  probesName},
    StandardEvent{"fileRemove", "unlink unlinkat rmdir"},
    StandardEvent{"fileRename", "rename renameat renameat2"},
    StandardEvent{"fileLink", "link linkat symlink symlinkat"},
    StandardEvent{"fileAttr",
                  "chmod fchmod fchmodat fchmodat2 chown lchown fchown fchownat utime utimes "
                  "futimesat utimensat setxattr lsetxattr fsetxattr setxattrat removexattr "
                  "lremovexattr fremovexattr removexattrat file_setattr ioctl",
                  setsAttributes},
    StandardEvent{"readFd",
                  "read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg getdents getdents64 "
                  "readdir sendfile copy_file_range splice tee vmsplice mmap",
                  mapsNoAnonymousMemory},
    StandardEvent{"writeFd",
                  "write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg ftruncate "
                  "fallocate sendfile copy_file_range splice tee vmsplice ioctl mmap",
                  writesDescriptor},
    StandardEvent{"fileChange", "fileWrite writeFd fileCreate fileRemove fileAttr", changesFile},
    StandardEvent{"codeRun", "processExec uselib mmap mprotect pkey_mprotect", runsCode},
    StandardEvent{"dataRead", "readFd mremap", readsData},
    StandardEvent{"dataWrite", "writeFd mremap", writesData},
    StandardEvent{"processSpawn", "fork vfork clone clone3", spawnsProcess},
    StandardEvent{"processExec", "execve execveat"},
    StandardEvent{"processExecWith", "processExec"},
    StandardEvent{"processSignal",
                  "kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo"},
    StandardEvent{"userChange", "setuid setfsuid setreuid setresuid", setsUser},
    StandardEvent{"netConnect", "connect sendto sendmsg sendmmsg", namesReceiver},
    StandardEvent{"netListen", "bind listen"},
};

}  // namespace

std::span<const StandardEvent> standardEvents() { return kEvents; }

const StandardEvent* findStandardEvent(std::string_view name) {
  const auto* found = std::ranges::find(kEvents, name, &StandardEvent::name);
  return found != kEvents.end() ? found : nullptr;
}

Subscription callsOf(const StandardEvent& event) {
  Subscription calls;
  forEachPart(event, [&](std::string_view part) {
    const StandardEvent* inner = findStandardEvent(part);
    calls.add(inner != nullptr ? callsOf(*inner) : parseCallList(part));
  });
  return calls;
}

}  // namespace chaperone
