// Crashes or exits, at the first mkdir or in configure().

#include <array>
#include <cstdlib>

#include "chaperone/plugin.h"

namespace {

using namespace chaperone;

class BreaksDown final : public Supervisor {
 public:
  static constexpr std::array kParameters{Parameter{"way", "crash", "crash or exit"},
                                          Parameter{"early", "false", "in configure()"}};

  void configure(Setup& setup) override {
    exits_ = setup.text("way") == "exit";
    setup.entries() = callsWith(Effect::NamesMkdir);
    if (setup.flag("early")) {
      breakDown();
    }
  }

  void any_entry(Call& /*call*/) override { breakDown(); }

 private:
  void breakDown() const { exits_ ? std::exit(0) : std::abort(); }

  bool exits_ = false;
};

}  // namespace

CHAPERONE_SUPERVISOR(BreaksDown, "breaks-down", "crashes or exits")
