// Does one piece of work at each stat, or at each write.

#include <string>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class OneCall final : public Supervisor {
 public:
  static constexpr std::array kParameters{
      Parameter{"work", "nothing", "nothing, read, lock or rewrite the path, or read a buffer"}};

  void configure(Setup& setup) override {
    work_ = setup.choice("work", {"nothing", "read", "lock", "rewrite", "buffer"});
    setup.setRole(work_ == "lock" ? Role::Confine : Role::Intervene);
    setup.entries() = parseCallList(work_ == "buffer" ? "write" : "newfstatat");
  }

  void any_entry(Call& call) override {
    if (work_ == "buffer") {
      std::ignore = call.arg<Buffer>(1).get();
    } else if (work_ != "nothing") {
      Path path = call.arg<Path>(1);
      if (work_ == "lock") {
        path.lockVal();
        std::ignore = path.resolved();
      } else if (path.get().ends_with("no-such-file.h") && work_ == "rewrite") {
        path.set("/usr/include/another-missing-file.h");
      }
    }
  }

 private:
  std::string work_;
};

}  // namespace

CHAPERONE_SUPERVISOR(OneCall, "one_call", "does one piece of work at each call")
