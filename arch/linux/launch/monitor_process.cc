#include "arch/linux/launch/monitor_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "arch/linux/host/linux_kernel.h"
#include "arch/linux/host/proc_files.h"
#include "chaperone/errors.h"
#include "runtime/base/last_words.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

constexpr std::array kCrashSignals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
constexpr std::size_t kCrashStackSize = std::size_t{64} << 10;
constexpr rlim_t kLeastStackSize = rlim_t{64} << 10;
constexpr rlim_t kUsualMostDescriptors = rlim_t{1} << 20;  // fs.nr_open
constexpr rlim_t kUsualStackSize = rlim_t{8} << 20;

// The monitor's own guards are supervisors too.
std::string_view runningSupervisor() {
  return RunningSupervisor::name() == kMonitorName ? "" : RunningSupervisor::name();
}

// A helper process that a supervisor has forked may exit as it likes.
void onExit() {
  if (!runningSupervisor().empty() && ::getsid(0) == ::getpid()) {
    sayLastWords(runningSupervisor(), "called exit");
    ::_exit(EXIT_FAILURE);
  }
}

void onCrash(int signal, siginfo_t* info, void* /*context*/) {
  // A positive code marks a fault, except that SIGABRT has one when F_SETSIG of fcntl(2) sends it.
  const bool isFault = info->si_code > 0 && signal != SIGABRT;
  if (!isFault && (info->si_code != SI_TKILL || info->si_pid != ::getpid())) {
    return;
  }
  rlimit stack{};
  const bool isCramped = signal == SIGSEGV && ::getrlimit(RLIMIT_STACK, &stack) == 0 &&
                         stack.rlim_cur < kLeastStackSize;
  sayLastWords(isCramped ? "" : runningSupervisor(),
               isCramped ? "needs a ulimit -s of 64 or more" : "crashed");
  std::ignore = ::signal(signal, SIG_DFL);
  std::ignore = ::raise(signal);
}

// The program can have the kernel send us most signals, through F_SETOWN_EX of fcntl(2).
void takeChargeOfSignals() {
  const sigset_t awaited = LinuxKernel::awaitedSignals();
  ::sigprocmask(SIG_SETMASK, &awaited, nullptr);
  for (int signal = 1; signal < NSIG; ++signal) {
    std::ignore = ::signal(signal, sigismember(&awaited, signal) == 1 ? SIG_DFL : SIG_IGN);
  }
  // The C library keeps two signals to itself. It will not ignore them for us, and unblocks them
  // whenever a mask is restored. The kernel's `struct sigaction` starts with the handler.
  const std::array<sighandler_t, 4> ignore{SIG_IGN};
  for (const int signal : {__SIGRTMIN, __SIGRTMIN + 1}) {
    ::syscall(SYS_rt_sigaction, signal, ignore.data(), nullptr, sizeof(std::uint64_t));
  }

  static std::array<char, kCrashStackSize> stack;
  const stack_t alternate{.ss_sp = stack.data(), .ss_size = stack.size()};
  ::sigaltstack(&alternate, nullptr);
  struct sigaction action{};
  action.sa_sigaction = onCrash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  for (const int signal : kCrashSignals) {
    ::sigaction(signal, &action, nullptr);
  }
}

// The limits are meant for the command, which has its own copy. Only root can raise a hard one.
void raiseLimit(__rlimit_resource resource, rlim_t wanted) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur >= wanted) {
    return;
  }
  const rlimit lifted{wanted, std::max(wanted, limit.rlim_max)};
  if (::setrlimit(resource, &lifted) != 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(resource, &limit);
  }
}

}  // namespace

MonitorProcess::MonitorProcess(int channel) {
  ::setsid();
  takeChargeOfSignals();
  std::ignore = std::atexit(onExit);
  for (const __rlimit_resource resource :
       {RLIMIT_CPU, RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC}) {
    raiseLimit(resource, RLIM_INFINITY);
  }
  raiseLimit(RLIMIT_NOFILE, kUsualMostDescriptors);
  raiseLimit(RLIMIT_STACK, kUsualStackSize);

  std::array<char, 16> self{};
  if (::readlink("/proc/self", self.data(), self.size() - 1) <= 0 ||
      self.data() != std::to_string(::getpid())) {
    throw Error("/proc is missing or belongs to another PID namespace; mount one for this one");
  }
  for (const int fd : listNumbers("/proc/self/fd")) {
    // The listing's own descriptor is closed by now.
    if (fd != channel && fd != STDERR_FILENO && ::fcntl(fd, F_GETFD) >= 0) {
      inherited_.push_back(fd);
    }
  }
}

void MonitorProcess::seal() const {
  for (const int fd : inherited_) {
    ::close(fd);
  }
  // So that no file of ours is ever mistaken for a standard stream.
  int null = -1;
  do {
    null = ::open("/dev/null", O_RDWR);
  } while (null >= 0 && null <= STDERR_FILENO);
  ::close(null);
  // Our directory would keep its file system from being unmounted. One that has lost its name is
  // known to the supervisors as /proc/self/cwd, so there we stay.
  if (std::array<char, PATH_MAX> name{}; ::getcwd(name.data(), name.size()) != nullptr) {
    std::ignore = ::chdir("/");
  }
  ::prctl(PR_SET_DUMPABLE, 0);
}

}  // namespace chaperone
