#include "arch/linux/launch/launcher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "arch/linux/launch/launch_terms.h"
#include "arch/linux/launch/start_watch.h"
#include "runtime/base/fast_paths.h"
#include "runtime/base/printable.h"

namespace chaperone {
namespace {

constexpr int kFailureStatus = 125;

Error cannotFork() {
  return Error{fmt::format("cannot start the monitor: {}", std::strerror(errno))};
}

[[noreturn]] void becomeMonitor(Channel channel, int userPid, const MonitorMain& monitor) {
  int status = 0;
  {
    Handover handover(std::move(channel), userPid);
    try {
      handover.prepare();
      monitor(handover);
    } catch (const std::exception& error) {
      const bool lacksMemory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
      handover.fail(lacksMemory ? "out of memory; see ulimit -d and ulimit -v" : error.what());
      status = kFailureStatus;
    }
  }
  std::exit(status);
}

// With no exit signal, wait(2) overlooks the child, and no SIGCHLD is left for the command.
long forkUnseen() { return ::syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L); }

// True in the monitor, which is no child of the command unless every orphan would be.
bool forkDetached() {
  int isSubreaper = 0;
  ::prctl(PR_GET_CHILD_SUBREAPER, &isSubreaper);
  if (::getpid() == 1 || isSubreaper != 0) {
    const long child = forkUnseen();
    if (child < 0) {
      throw cannotFork();
    }
    return child == 0;
  }

  const auto child = static_cast<int>(forkUnseen());
  if (child < 0) {
    throw cannotFork();
  }
  if (child == 0) {
    const int monitor = ::fork();
    if (monitor != 0) {
      ::_exit(monitor < 0 ? errno : 0);
    }
    return true;
  }
  int status = 0;
  ::waitpid(child, &status, __WALL);
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) {
    errno = WEXITSTATUS(status);
    throw cannotFork();
  }
  return false;
}

int tryFilter(BpfProgram& program, unsigned long flags) {
  const sock_fprog header{static_cast<unsigned short>(program.size()), program.data()};
  // Without SPEC_ALLOW, some kernels slow a filtered process down with Spectre mitigations.
  const auto install = [&] {
    return static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                      flags | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &header));
  };
  // no_new_privs only where it is needed, so that su and sudo work under a root monitor.
  const int result = install();
  return result < 0 && errno == EACCES && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ? install()
                                                                                        : result;
}

void installFilter(const Channel& monitor) {
  const std::string code = monitor.receive();
  BpfProgram program(code.size() / sizeof(sock_filter));
  std::memcpy(program.data(), code.data(), code.size());
  if (hasNotifications(program)) {
    const Descriptor listener(tryFilter(
        program, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV));
    if (listener) {
      monitor.sendDescriptor(listener);
      return;
    }
    replaceNotifications(program);  // a container may have taken the only listener
  }
  if (tryFilter(program, 0) != 0) {
    throw Error(fmt::format("cannot install a seccomp filter: {}; run 'chaperone doctor'",
                            std::strerror(errno)));
  }
}

}  // namespace

Handover::Handover(Channel channel, int userPid)
    : channel_(std::move(channel)), userPid_(userPid) {}

void Handover::prepare() {
  channel_.send(std::to_string(::getpid()));
  process_.emplace(channel_.descriptor());
  std::ignore = channel_.receive();
  watchForCancelledStart(channel_.descriptor());
  checkFastPaths();
}

void Handover::sendTerms(const Launch& launch) {
  stopWatchingStart(channel_.descriptor());
  LaunchTerms(launch).send(channel_);
  process_->seal();
}

void Handover::startCommand(PtraceBackend& backend) {
  const BpfProgram filter = backend.adopt(userPid_);
  channel_.send({reinterpret_cast<const char*>(filter.data()), filter.size() * sizeof filter[0]});
  if (hasNotifications(filter)) {
    kernel_.expectListener(std::move(channel_));
  } else {
    channel_.close();
  }
}

std::vector<PtraceBackend::Attached> Handover::attach(PtraceBackend& backend,
                                                      std::span<const int> pids) {
  stopWatchingStart(channel_.descriptor());
  process_->seal();
  // However the user's process ends, let the tracee go in good order.
  if (::prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || ::getppid() != userPid_) {
    throw Error("the attach was cancelled");
  }
  return backend.attach(pids);
}

void Handover::finishAttach() {
  channel_.send();
  channel_.close();
}

void Handover::fail(std::string_view cause) {
  // Once it is traced, the user's process dies with us, and may not get to say why.
  if (channel_.descriptor() >= 0 && !kernel_.isOurs(userPid_)) {
    channel_.sendFailure(cause);
    return;
  }
  const std::string line = fmt::format(
      "chaperone: the monitor failed, and the program is killed: {}\n", printable(cause));
  std::ignore = ::write(STDERR_FILENO, line.data(), line.size());
}

void execUnderMonitor(const Command& command, const MonitorMain& monitor) {
  auto [ours, theirs] = Channel::open();
  const int self = ::getpid();
  if (forkDetached()) {
    ours.close();
    becomeMonitor(std::move(theirs), self, monitor);
  }
  theirs.close();
  ::prctl(PR_SET_PTRACER, std::stol(ours.receive()));  // for Yama; it fails without
  ours.send();
  acceptLaunchTerms(ours);
  installFilter(ours);
  ours.close();
  command.exec();
}

void waitForMonitor(const MonitorMain& monitor) {
  auto [ours, theirs] = Channel::open();
  sigset_t quit = LinuxKernel::awaitedSignals();
  sigdelset(&quit, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &quit, nullptr);
  const int self = ::getpid();
  const int child = ::fork();
  if (child < 0) {
    throw cannotFork();
  }
  if (child == 0) {
    ours.close();
    becomeMonitor(std::move(theirs), self, monitor);
  }
  theirs.close();
  std::ignore = ours.receive();
  ours.send();

  const Descriptor signals(::signalfd(-1, &quit, SFD_CLOEXEC));
  std::array<pollfd, 2> sources{{{ours.descriptor(), POLLIN, 0}, {signals.get(), POLLIN, 0}}};
  while (::poll(sources.data(), sources.size(), -1) < 0 && errno == EINTR) {
  }
  if (sources[0].revents == 0) {
    ::kill(child, SIGTERM);
  }
  std::ignore = ours.receive();
}

}  // namespace chaperone
