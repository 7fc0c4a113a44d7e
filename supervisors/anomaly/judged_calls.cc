#include "judged_calls.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

namespace anomaly {
namespace {

using namespace chaperone;
using Kind = Argument::Kind;

constexpr Effect kMaking = Effect::NamesMkdir | Effect::NamesMknod | Effect::NamesSymlink;
constexpr Effect kHarmful = kMaking | Effect::NamesOpen | Effect::NamesRun | Effect::NamesTruncate |
                            Effect::NamesAlter | Effect::NamesLink | Effect::NamesRename |
                            Effect::NamesRemove | Effect::NamesBind | Effect::NamesConnect |
                            Effect::NamesRoot | Effect::NamesMount | Effect::NamesRights |
                            Effect::NamesOpaque | Effect::OthersSignal | Effect::OthersControl |
                            Effect::OthersTrace | Effect::OthersSystem;

// The C library reads these when it first needs them, which may be anywhere.
constexpr std::array kLibrarysOwn{"/proc/sys/vm/overcommit_memory",
                                  "/sys/devices/system/cpu/",
                                  "/usr/share/zoneinfo/",
                                  "/etc/localtime",
                                  "/usr/lib/locale/",
                                  "/usr/share/locale/"};

class Reader {
 public:
  Reader(const RtIfc& runtime, const Call& call, bool locks)
      : runtime_(&runtime), call_(&call), locks_(locks) {}

  std::optional<std::vector<Argument>> read() {
    const CallInfo& info = call_->info();
    if (info.has(Effect::NamesOpen)) {
      return readOpen() ? std::optional(std::move(found_)) : std::nullopt;
    }
    if (info.has(Effect::NamesConnect | Effect::NamesBind)) {
      return readAddress() ? std::optional(std::move(found_)) : std::nullopt;
    }
    // Runtimes such as Go's and Java's interrupt their own threads, at any time.
    if (info.id == Sys::tgkill && call_->arg<Integer>(0).get() == runtime_->pid()) {
      return std::nullopt;
    }
    if (info.id == Sys::mmap) {
      readMapping();
    }
    readPaths();
    readNumbers();
    return std::move(found_);
  }

 private:
  template <class T>
  [[nodiscard]] T locked(T argument) const {
    if (locks_) {
      argument.lockVal();
    }
    return argument;
  }

  void addPath(const char* use, const std::string& path, bool isMadeUp = false) {
    const std::string own = "/proc/" + toText(runtime_->pid()) + "/";
    if (path.starts_with(own)) {
      found_.push_back({use, Kind::Path, "/proc/self/" + path.substr(own.size())});
    } else if (path.starts_with('/')) {
      found_.push_back(
          {use, use == std::string_view("run") ? Kind::Exact : Kind::Path, path, isMadeUp});
    }
  }

  bool readOpen() {
    const auto args = call_->info().args;
    const auto index = static_cast<std::size_t>(
        std::ranges::find(args, ArgKind::Path, &ArgInfo::kind) - args.begin());
    const auto flagsArg = static_cast<std::uint8_t>(args[index].flagsArg);
    std::uint64_t flags = O_WRONLY | O_CREAT;
    if (args[index].follow == Follow::OpenHow) {
      flags = locked(call_->arg<Struct<open_how>>(flagsArg)).get().flags;
    } else if (args[index].follow == Follow::OpenFlags) {
      flags = static_cast<std::uint64_t>(call_->arg<Integer>(flagsArg).get());
    }
    const Path path = locked(call_->arg<Path>(index));
    const std::string& name = path.resolved();
    const bool writes = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0;
    if (!writes &&
        std::ranges::any_of(kLibrarysOwn, [&](const char* own) { return name.starts_with(own); })) {
      return false;
    }
    // Whoever asks a server for a page chooses the name of one that is not there.
    if (path.facts().exists || (flags & O_CREAT) != 0) {
      addPath(writes ? "write" : "read", name, (flags & O_CREAT) != 0 && (flags & O_EXCL) != 0);
    }
    return true;
  }

  bool readAddress() {
    const auto args = call_->info().args;
    const auto found = std::ranges::find_if(args, [](const ArgInfo& arg) {
      return arg.kind == ArgKind::SockAddr || arg.kind == ArgKind::Message;
    });
    const auto index = static_cast<std::size_t>(found - args.begin());
    const SockAddr peer = locked(found->kind == ArgKind::Message ? call_->arg<Message>(index).peer()
                                                                 : call_->arg<SockAddr>(index));
    const SocketAddress address = peer.get();
    const char* use = call_->info().has(Effect::NamesBind) ? "bind" : "reach";
    if (address.unixPath()) {
      addPath(use, peer.path());
    } else if (!address.bytes().empty()) {
      found_.push_back({use, address.port() ? Kind::Address : Kind::Exact, address.text()});
    }
    return !address.bytes().empty();
  }

  void readMapping() {
    constexpr std::size_t kFlagsArg = 3;
    constexpr std::size_t kDescriptorArg = 4;
    if ((call_->arg<Integer>(kFlagsArg).get() & MAP_ANONYMOUS) != 0) {
      found_.push_back({"map", Kind::Exact, "(anonymous)"});
    } else {
      addPath("map", locked(call_->arg<Integer>(kDescriptorArg)).path());
    }
  }

  void readPaths() {
    const CallInfo& info = call_->info();
    const char* use = info.has(Effect::NamesRun) ? "run" : "change";
    bool hasPath = false;
    for (std::size_t i = 0; i < info.args.size(); ++i) {
      if (info.args[i].kind != ArgKind::Path) {
        continue;
      }
      const Path path = locked(call_->arg<Path>(i));
      const bool isPrivateDirectory =
          info.has(Effect::NamesMkdir) && (call_->value(i + 1) & ACCESSPERMS) == S_IRWXU;
      if (path.facts().exists || hasPath || info.has(kMaking)) {
        addPath(hasPath ? "to" : use, path.resolved(), isPrivateDirectory);
      }
      hasPath = true;
    }
    if (!hasPath && info.has(Effect::NamesAlter)) {
      addPath(use, locked(call_->arg<Integer>(0)).path());
    }
  }

  // Those that decide how much a call gives: ids, signals, kinds of socket, and set-id bits.
  void readNumbers() {
    const CallInfo& info = call_->info();
    for (std::size_t i = 0; i < info.args.size(); ++i) {
      const ArgInfo& arg = info.args[i];
      if (arg.kind != ArgKind::Integer) {
        continue;
      }
      const std::int64_t value = call_->arg<Integer>(i).get();
      const bool isId = info.has(Effect::NamesRights) && arg.meaning == IntMeaning::Number;
      const bool isKind = arg.name == "family" || arg.name == "prot" || arg.name == "request" ||
                          (arg.constants != nullptr && arg.constants->name == "signal");
      if (isId || isKind) {
        found_.push_back({"with", Kind::Exact, std::string(arg.name) + "=" + toText(value)});
      } else if (arg.meaning == IntMeaning::Mode && (value & (S_ISUID | S_ISGID)) != 0) {
        found_.push_back({"with", Kind::Exact, "set-id"});
      }
    }
  }

  const RtIfc* runtime_;
  const Call* call_;
  bool locks_;
  std::vector<Argument> found_;
};

}  // namespace

Subscription judgedCalls() {
  Subscription calls = callsWith(kHarmful);
  const auto only = [&](Sys call, const Condition& condition) {
    calls.remove(call);
    calls.add(call, condition);
  };
  calls.add(Sys::socket);
  calls.add(Sys::listen);
  only(Sys::sendto, {{4, Compare::NotEqual, 0}});
  only(Sys::prlimit64, {{0, Compare::NotEqual, 0}});
  for (const Sys call : {Sys::mmap, Sys::mprotect, Sys::pkey_mprotect}) {
    only(call, {{2, Compare::NotEqual, 0, PROT_EXEC}});
  }
  only(Sys::shmat, {{2, Compare::NotEqual, 0, SHM_EXEC}});
  only(Sys::personality,
       {{0, Compare::NotEqual, 0, READ_IMPLIES_EXEC}, {0, Compare::NotEqual, UINT32_MAX}});
  only(Sys::ioctl, {{1, Compare::Equal, TIOCSTI}});
  // These only use what a judged call has set up.
  for (const Sys call : {Sys::semop, Sys::semtimedop, Sys::msgsnd, Sys::msgrcv, Sys::mq_timedsend,
                         Sys::mq_timedreceive, Sys::io_uring_enter, Sys::sched_setaffinity}) {
    calls.remove(call);
  }
  return calls;
}

std::string nameOf(const CallInfo& call) {
  return std::string(call.family != kNoFamily
                         ? callFamilies()[static_cast<std::size_t>(call.family)].name
                         : call.name);
}

std::optional<std::vector<Argument>> argumentsOf(const RtIfc& runtime, const Call& call,
                                                 bool locks) {
  return Reader(runtime, call, locks).read();
}

}  // namespace anomaly
