#include "arch/linux/report/kernel_features.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "arch/linux/host/kernel_version.h"
#include "arch/linux/host/linux_kernel.h"
#include "arch/linux/host/proc_files.h"
#include "arch/linux/launch/landlock.h"
#include "arch/linux/report/init_on_free.h"
#include "arch/linux/task/notified_calls.h"
#include "chaperone/descriptor.h"

namespace chaperone {
namespace {

using State = Feature::State;

Feature judge(std::string name, bool isThere, std::string with, State otherwise,
              std::string without) {
  return {std::move(name), isThere ? State::Good : otherwise,
          isThere ? std::move(with) : std::move(without)};
}

// Debian's headers lack the newer numbers, and our table has them.
long callByTable(Sys id, long first, long second, long third) {
  return ::syscall(findDirectCall(abiTables().front(), id)->number, first, second, third);
}

Feature probePtrace() {
  const int child = ::fork();
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::pause();
    ::_exit(0);
  }
  LinuxKernel kernel;
  bool works = child > 0 && kernel.seize(child, {.isOwner = true}) == 0;
  if (works) {
    kernel.interrupt(child);
    works = ::waitpid(child, nullptr, __WALL) == child && kernel.callStop(child);
  }
  const int error = errno;
  if (child > 0) {
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, __WALL);
  }
  return judge(
      "ptrace", works, "processes can be traced", State::Missing,
      fmt::format("{}; in a container, allow ptrace in its seccomp profile", std::strerror(error)));
}

Feature probeSeccomp() {
  const std::uint32_t action = SECCOMP_RET_TRACE;
  return judge("seccomp", ::syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0,
               "only subscribed calls stop", State::Missing,
               "no filters; only 'chaperone attach' works");
}

Feature probeProc() {
  return judge("/proc", statusNumber(::getpid(), "Pid") && sharesOurPidNamespace(::getpid()),
               "mounted for this PID namespace", State::Missing,
               "missing, or of another PID namespace; mount one");
}

Feature probeYama() {
  const auto scope = numberAt(readSmallFile("/proc/sys/kernel/yama/ptrace_scope")).value_or(0);
  if (scope == 0 || (scope < 3 && ::geteuid() == 0)) {
    return {"Yama", State::Good, "does not restrict this user"};
  }
  return {"Yama", scope == 1 ? State::Weaker : State::Missing,
          fmt::format("kernel.yama.ptrace_scope is {}: {}", scope,
                      scope == 1 ? "'chaperone attach' needs root" : "this user cannot trace")};
}

Feature probeSeals() {
  const Descriptor file(::memfd_create("probe", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const Descriptor again(
      ::open(fmt::format("/proc/self/fd/{}", file.get()).c_str(), O_RDWR | O_CLOEXEC));
  const bool works = ::fcntl(again.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE) == 0 &&
                     ::fcntl(again.get(), F_SETLEASE, F_WRLCK) == 0;
  return judge("sealed memory", works, "arguments can be locked", State::Weaker,
               "no memfd seals or file leases: a call whose argument must be locked is denied");
}

Feature probeLandlock() {
  const Fence::Coverage coverage = fenceCoverage();
  const char* rest = coverage.truncation ? "; the monitor checks signals"
                                         : "; the monitor checks truncation and signals";
  return judge("Landlock", coverage.files,
               fmt::format("ABI {}: plain file access under confine never stops{}", landlockAbi(),
                           coverage.signals ? "" : rest),
               State::Weaker, "absent or too old: confine is as strict, but every open stops");
}

// These two ask about ourselves, which only a filter refuses.
Feature probePidfd() {
  const Descriptor self(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
  const Descriptor copy(static_cast<int>(::syscall(SYS_pidfd_getfd, self.get(), self.get(), 0)));
  return judge("pidfd_getfd", static_cast<bool>(copy),
               "the monitor can look at a program's sockets", State::Weaker,
               "refused: a listen under confine takes more stops, and an ignored signal can make a "
               "socket's timeout late");
}

Feature probeMemoryCalls() {
  char byte = 0;
  const iovec place{&byte, 1};
  return judge("process_vm", ::process_vm_readv(::getpid(), &place, 1, &place, 1, 0) == 1,
               "a program's memory is read in one call", State::Weaker,
               "refused: the monitor reads memory through /proc, which is slower");
}

Feature probeHiddenProcesses() {
  const std::string mounts = readProcFile(::getpid(), "mounts");
  const std::size_t start = std::min(mounts.rfind(" /proc proc "), mounts.size());
  const bool hides =
      mounts.substr(start, mounts.find('\n', start) - start).find("hidepid=") != std::string::npos;
  return judge("hidepid", !hides || ::geteuid() == 0, "/proc shows all of a program's processes",
               State::Weaker,
               "/proc hides a process that is not dumpable: shred cannot sweep its stacks, and it "
               "loses /proc/self where confine decides opens");
}

// A process gets one listener, and a container's runtime may have taken it.
Feature probeListener() {
  const int child = ::fork();
  if (child == 0) {
    sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const sock_fprog filter{1, &allow};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::_exit(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                      &filter) < 0
                ? 1
                : 0);
  }
  int status = 1;
  ::waitpid(child, &status, 0);
  return judge(
      "notifications", status == 0 && canUseNotifications(), "probes need no ptrace stop",
      State::Weaker,
      "too old, taken by a container, or not for this processor: RaceGuard and shred cost more");
}

// Only root can lift one for the monitor.
Feature probeHardLimits() {
  constexpr std::array kLimits{std::pair{RLIMIT_CPU, " -t"}, std::pair{RLIMIT_AS, " -v"},
                               std::pair{RLIMIT_DATA, " -d"}, std::pair{RLIMIT_FSIZE, " -f"}};
  const rlimit none{RLIM_INFINITY, RLIM_INFINITY};
  std::string binding;
  for (const auto& [resource, option] : kLimits) {
    binding += ::setrlimit(resource, &none) != 0 ? option : "";
  }
  return judge("limits", binding.empty(), "none that is meant for the command binds the monitor",
               State::Weaker, "the hard limits of ulimit" + binding + " bind the monitor too");
}

Feature probePrivileges() {
  const bool isBarred = ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
  const bool mayFilter =
      (numberAt(fieldOf(readProcFile(::getpid(), "status"), "CapEff"), 0, 16).value_or(0) >>
           CAP_SYS_ADMIN &
       1) != 0;
  return judge(
      "privileges", mayFilter && !isBarred, "root: set-uid programs keep their rights",
      State::Weaker,
      fmt::format(
          "{}: set-uid programs gain nothing",
          ::geteuid() != 0 ? "not root" : (isBarred ? "no_new_privs is set" : "no CAP_SYS_ADMIN")));
}

}  // namespace

std::vector<Feature> probeFeatures() {
  utsname system{};
  ::uname(&system);
  const std::optional<std::string> tooOld = findKernelTooOld();
  return {
      judge("kernel", !tooOld,
            fmt::format("{} {} {}", system.sysname, system.release, system.machine), State::Missing,
            tooOld.value_or("")),
      probeProc(),
      probePtrace(),
      probeYama(),
      probeSeccomp(),
      probeSeals(),
      judge("mseal", callByTable(Sys::mseal, 0, 0, 0) == 0,
            "the kernel pins the locked region as well", State::Weaker,
            "absent: the monitor's filter alone keeps the locked region in place"),
      judge("sleep times", !fieldOf(readProcFile(::getpid(), "sched"), "se.exec_start").empty(),
            "a wait that an ignored signal wakes still ends on time", State::Weaker,
            "no /proc/PID/sched: a wait that an ignored signal wakes may end late"),
      probeLandlock(),
      probeInitOnFree(),
      probeListener(),
      probePidfd(),
      probeMemoryCalls(),
      probeHiddenProcesses(),
      probeHardLimits(),
      probePrivileges(),
  };
}

}  // namespace chaperone
