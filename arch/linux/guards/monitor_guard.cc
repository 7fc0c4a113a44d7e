#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "arch/linux/guards/guards.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/path/path_naming.h"
#include "chaperone/descriptor.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

constexpr std::int64_t kIoprioWhoUser = 3;

constexpr Effect kHarmful = Effect::OthersSignal | Effect::OthersControl | Effect::OthersTrace;

std::uint8_t targetOf(const CallInfo& call) { return static_cast<std::uint8_t>(call.targetArg); }

bool takesPidfd(const CallInfo& call) {
  return call.has(kHarmful) && call.args[targetOf(call)].meaning == IntMeaning::Descriptor;
}

bool mayBeOnProcfs(const std::string& file) {
  struct statfs system{};
  return ::statfs(file.c_str(), &system) != 0 || system.f_type == PROC_SUPER_MAGIC;
}

// Whether a directory of proc(5) is the process's, or is hiding whose it is: a program with a mount
// namespace of its own can put any file over `status`.
bool mayDescribe(const std::string& directory, int pid) {
  const Descriptor parent(::open(directory.c_str(), O_PATH | O_CLOEXEC));
  const Descriptor file = openHandle(parent.get(), "status", 0, RESOLVE_NO_XDEV);
  if (!file) {
    return errno != ENOENT && errno != ESRCH && errno != ENOTDIR;
  }
  const std::string facts = readSmallFile(fmt::format("/proc/self/fd/{}", file.get()));
  return numberAt(fieldOf(facts, "Pid")) == static_cast<std::uint64_t>(pid);
}

class MonitorGuard : public Supervisor {
 public:
  void configure(Setup& setup) override {
    Subscription calls;
    for (const CallInfo& call : callTable()) {
      if (takesPidfd(call)) {
        calls.add(call.id);
      } else if (call.has(kHarmful)) {
        calls.add(call.id, {{targetOf(call), Compare::Equal, monitor_}});
      }
    }
    calls.add(Sys::kill, {{0, Compare::Equal, -monitor_}});
    calls.add(Sys::setpriority, {{0, Compare::Equal, PRIO_USER}});
    calls.add(Sys::ioprio_set, {{0, Compare::Equal, kIoprioWhoUser}});
    for (const int owner : {monitor_, -monitor_}) {
      calls.add(Sys::fcntl, {{1, Compare::Equal, F_SETOWN},
                             {2, Compare::Equal, static_cast<std::uint32_t>(owner), UINT32_MAX}});
    }
    for (const int signal : {SIGKILL, SIGSTOP}) {
      calls.add(Sys::fcntl,
                {{1, Compare::Equal, F_SETSIG}, {2, Compare::Equal, signal, UINT32_MAX}});
    }
    setup.entries() = std::move(calls);
  }

  void any_entry(Call& call) override {
    if (call.id() == Sys::fcntl && call.arg<Integer>(1).get() == F_SETSIG) {
      // F_SETOWN_EX takes its target from memory, so it could yet be the monitor, which shrugs off
      // every other signal sent this way.
      abort(EPERM, "F_SETSIG with SIGKILL or SIGSTOP could reach the monitor", {});
    } else if (isAimedAtUs(call) && sharesOurPidNamespace(tid())) {
      abort(EPERM, "the call is aimed at the monitor", {});
    }
  }

 private:
  // The subscription has already compared the process ids.
  [[nodiscard]] bool isAimedAtUs(const Call& call) const {
    if (takesPidfd(call.info())) {
      auto pidfd = call.arg<Integer>(targetOf(call.info()));
      pidfd.lockVal();
      return standsForUs(pidfd);
    }
    const bool isPriority = call.id() == Sys::setpriority;
    if ((isPriority || call.id() == Sys::ioprio_set) &&
        call.arg<Integer>(0).get() == (isPriority ? std::int64_t{PRIO_USER} : kIoprioWhoUser)) {
      const auto user = static_cast<uid_t>(call.arg<Integer>(1).get());
      return (user == 0 ? credentials().uid : user) == ::getuid();
    }
    return call.id() != Sys::prlimit64 || !call.arg<AnyStruct>(2).isNull();
  }

  // It is a pidfd, or a directory /proc/PID.
  [[nodiscard]] bool standsForUs(const Integer& pidfd) const {
    if (pidfd.path().empty()) {
      // Another thread could open it before the kernel looks. Negative ones name the caller.
      if (pidfd.get() >= 0) {
        throw ArgumentError(EBADF, ArgumentError::Blame::Program, "not open");
      }
      return false;
    }
    const std::string facts = readProcFile(tid(), fmt::format("fdinfo/{}", pidfd.get()));
    if (facts.empty()) {
      return true;  // another thread has just made the process non-dumpable
    }
    if (fieldOf(facts, "Pid").empty()) {
      return mayBeOnProcfs(descriptorFile(pidfd)) && mayDescribe(descriptorFile(pidfd), monitor_);
    }
    return numberAt(fieldOf(facts, "Pid")) == static_cast<std::uint64_t>(monitor_);
  }

  [[nodiscard]] std::string descriptorFile(const Integer& fd) const {
    return fmt::format("/proc/{}/fd/{}", tid(), fd.get());
  }

  int monitor_ = ::getpid();
};

}  // namespace

Plugin describeMonitorGuard() { return describeSupervisor<MonitorGuard>(kMonitorName, {}); }

}  // namespace chaperone
