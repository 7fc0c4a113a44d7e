#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "arch/linux/guards/guards.h"
#include "arch/linux/host/proc_files.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

class LimitNotes : public Supervisor {
 public:
  void configure(Setup& setup) override {
    setup.setRole(Role::Observe);
    Subscription calls;
    for (const int request : {PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE}) {
      calls.add(Sys::ptrace, {{0, Compare::Equal, request}});
    }
    setup.exits() = std::move(calls);
  }

  void any_exit(Call& call, Integer& /*result*/) override {
    const auto target = call.arg<Integer>(0).get() == PTRACE_TRACEME
                            ? tid()
                            : static_cast<int>(call.arg<Integer>(1).get());
    if (call.error() == EPERM && !*hasNotedTracer_ &&
        statusNumber(target, "TracerPid") == static_cast<std::uint64_t>(::getpid())) {
      *hasNotedTracer_ = true;
      log("a debugger, strace or LeakSanitizer cannot attach here: the monitor is the one tracer "
          "that a process can have");
    }
  }

  // Many set-id programs work without their rights, so wait until one fails.
  void onProcessEnd(const ProcessEnd& end) override {
    struct stat file{};
    // Terminals start utempter for the login records, and do without.
    if (end.exitCode == 0 || ::geteuid() == 0 || executable().ends_with("/utempter") ||
        ::stat(executable().c_str(), &file) != 0) {
      return;
    }
    if (((file.st_mode & S_ISUID) != 0 && file.st_uid != ::geteuid()) ||
        ((file.st_mode & S_ISGID) != 0 && file.st_gid != ::getegid())) {
      log("this set-uid or set-gid program ran without its rights, as it must under a monitor "
          "that is not root");
    }
  }

 private:
  Shared<bool> hasNotedTracer_;
};

}  // namespace

Plugin describeLimitNotes() { return describeSupervisor<LimitNotes>(kMonitorName, {}); }

}  // namespace chaperone
