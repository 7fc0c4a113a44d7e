#include <linux/sched.h>
#include <linux/seccomp.h>

#include <array>
#include <cerrno>

#include "arch/linux/guards/guards.h"
#include "runtime/context.h"

namespace chaperone {
namespace {

class EscapeGuard : public Supervisor {
 public:
  static constexpr std::array kParameters{Parameter{"confining", "false", {}}};

  void configure(Setup& setup) override {
    confining_ = setup.flag("confining");
    Subscription calls;
    calls.add(Sys::clone, {{0, Compare::NotEqual, 0, CLONE_UNTRACED}});
    calls.add(Sys::clone3);
    calls.add(Sys::seccomp, {{0, Compare::Equal, SECCOMP_SET_MODE_FILTER},
                             {1, Compare::NotEqual, 0, SECCOMP_FILTER_FLAG_NEW_LISTENER}});
    setup.entries() = std::move(calls);
  }

  void any_entry(Call& call) override {
    if (call.id() == Sys::clone) {
      auto flags = call.arg<Integer>(0);
      flags.set(flags.get() & ~std::int64_t{CLONE_UNTRACED});
    } else if (call.id() == Sys::clone3) {
      keepTraced(call.arg<Struct<clone_args>>(0));
    } else if (!call.arg<Buffer>(2).isNull()) {
      // EBUSY is the kernel's answer where there already is a listener.
      abort(EBUSY, "a seccomp listener of the program's own would outrank the monitor", {});
    }
  }

 private:
  // Outside a confined tree a lock is not worth its region; the backend kills a child that escapes.
  void keepTraced(Struct<clone_args> argument) const {
    if (confining_) {
      argument.lockVal();
    }
    if (clone_args args = argument.get(); (args.flags & CLONE_UNTRACED) != 0) {
      args.flags &= ~std::uint64_t{CLONE_UNTRACED};
      argument.set(args);
    }
  }

  bool confining_ = false;
};

}  // namespace

Plugin describeEscapeGuard() { return describeSupervisor<EscapeGuard>(kMonitorName, {}); }

}  // namespace chaperone
