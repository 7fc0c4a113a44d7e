// Denies one name, wherever a program may put it. With lock=false it is the naive supervisor that
// the races of the tests must beat.

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class DenyPath : public SupIfc {
 public:
  static constexpr std::array kParameters{
      Parameter{"name", "door1", "a file, a directory/, an argument, or the data of a pwrite"},
      Parameter{"lock", "true", "whether to call lockVal"},
      Parameter{"confine", "true", "whether the monitor takes the program for hostile"}};

  void configure(Setup& setup) override {
    name_ = setup.text("name");
    locks_ = setup.flag("lock");
    setup.setRole(setup.flag("confine") ? Role::Confine : Role::Intervene);
    setup.entries() =
        parseCallList("open,openat,openat2,connect,sendmsg,sendmmsg,execve,pwrite64,fchmodat");
  }

  void any_entry(Call& call) override {
    if (isDenied(call)) {
      abort(EACCES);
    }
  }

 private:
  template <class T>
  [[nodiscard]] T guarded(T argument) const {
    if (locks_) {
      argument.lockVal();
    }
    return argument;
  }

  [[nodiscard]] bool holdsName(const std::string& path) const {
    return name_.ends_with('/') ? path.find("/" + name_) != std::string::npos
                                : path.ends_with("/" + name_);
  }

  [[nodiscard]] bool isDenied(const Call& call) const {
    switch (call.id()) {
      case Sys::connect:
        return holdsName(guarded(call.arg<SockAddr>(1)).path());
      case Sys::sendmsg:
      case Sys::sendmmsg:
        return holdsName(guarded(call.arg<Message>(1).peer()).path());
      case Sys::execve:
        return std::ranges::count(guarded(call.arg<StringArray>(1)).get(), name_) != 0;
      case Sys::pwrite64:
        return guarded(call.arg<Buffer>(1)).get() == name_;
      default:
        return holdsName(guarded(call.arg<Path>(call.id() == Sys::open ? 0 : 1)).resolved());
    }
  }

  std::string name_;
  bool locks_ = true;
};

}  // namespace

CHAPERONE_SUPERVISOR(DenyPath, "deny_path", "denies one name, with or without locking it")
