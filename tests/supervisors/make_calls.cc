// Makes calls of its own in the program, for the guest `reopened`.

#include <fcntl.h>

#include <map>
#include <string>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class MakeCalls : public SupIfc {
 public:
  static constexpr std::array<Parameter, 1> kParameters{{{"confine", "true", "its role"}}};

  void configure(Setup& setup) override {
    setup.setRole(setup.flag("confine") ? Role::Confine : Role::Intervene);
  }

  // An open of "alias" gets "real", through a descriptor that the program never sees.
  void openat_entry(Integer& dirfd, Path& path, Integer& /*flags*/, Integer& /*mode*/) override {
    if (path.get() != "alias") {
      return;
    }
    const std::int64_t fd = makeCall(Sys::openat, {dirfd.get(), "real", O_PATH | O_NOFOLLOW});
    if (fd < 0) {
      abort(static_cast<int>(-fd));
      return;
    }
    handles_[tid()] = fd;
    path.set("/proc/self/fd/" + std::to_string(fd));
  }

  void openat_exit(Integer& /*dirfd*/, Path& /*path*/, Integer& /*flags*/, Integer& /*mode*/,
                   Integer& result) override {
    const auto handle = handles_.extract(tid());
    if (handle.empty()) {
      return;
    }
    if (result.get() < 0) {
      makeCall(Sys::close, {handle.mapped()});
    } else if (makeCall(Sys::dup3, {result.get(), handle.mapped(), 0}) >= 0) {
      makeCall(Sys::close, {result.get()});
      result.set(handle.mapped());
    }
  }

  void any_exit(Call& call, Integer& /*result*/) override {
    const bool waits = call.id() == Sys::read || call.id() == Sys::rt_sigsuspend;
    if (waits && call.wasInterrupted()) {
      log("{} made a call: {}", call.info().name, makeCall(Sys::gettid, {}) == tid());
    }
  }

  void getsid_entry(Integer& /*pid*/) override { makeCall(Sys::fork, {}); }

 private:
  std::map<int, std::int64_t> handles_;
};

}  // namespace

CHAPERONE_SUPERVISOR(MakeCalls, "make_calls", "makes calls of its own in the program")
