// Does the work of a confining supervisor and allows everything, so that any difference from a
// native run is the fault of locking or resolving.

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class LockAll : public SupIfc {
 public:
  void any_entry(Call& call) override {
    const auto args = call.info().args;
    for (std::size_t index = 0; index < args.size(); ++index) {
      if (args[index].direction != Direction::Out) {
        lock(call, index, args[index].kind);
      }
    }
  }

 private:
  static void lock(const Call& call, std::size_t index, ArgKind kind) {
    switch (kind) {
      case ArgKind::Path: {
        auto path = call.arg<Path>(index);
        path.lockVal();
        static_cast<void>(path.resolved());
        break;
      }
      case ArgKind::SockAddr:
        call.arg<SockAddr>(index).lockVal();
        break;
      case ArgKind::Message:
        call.arg<Message>(index).lockVal();
        break;
      case ArgKind::StringArray:
        call.arg<StringArray>(index).lockVal();
        break;
      default:
        break;
    }
  }
};

}  // namespace

CHAPERONE_SUPERVISOR(LockAll, "lock_all", "locks every name, address and argument list")
