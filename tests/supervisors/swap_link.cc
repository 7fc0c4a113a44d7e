// Checks the name of a setxattr, and at a getsid turns the link that it may go through.

#include <fcntl.h>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class SwapLink : public SupIfc {
 public:
  void setxattr_entry(Path& path, CharPtr& /*name*/, Buffer& /*value*/, Integer& /*size*/,
                      Integer& /*flags*/) override {
    path.lockVal();
    if (path.resolved().ends_with("/door1")) {
      abort(EACCES);
    }
  }

  void getsid_entry(Integer& /*pid*/) override {
    fake(makeCall(Sys::renameat, {AT_FDCWD, "new", AT_FDCWD, "link"}));
  }
};

}  // namespace

CHAPERONE_SUPERVISOR(SwapLink, "swap_link", "changes a name while a checked call may use it")
