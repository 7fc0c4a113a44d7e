// Has the names under p/secret guarded. Its own handler must see only what it has asked for.

#include <cerrno>
#include <string>

#include "chaperone/chaperone.h"

namespace {

using namespace chaperone;

class NameKeeper : public SupIfc {
 public:
  static constexpr Parameter kParameters[] = {{"way", "both", "in, out or both"}};

  void configure(Setup& setup) override {
    setup.entries() = {};
    const std::string& way = setup.choice("way", {"in", "out", "both"});
    if (way == "both") {
      setup.guardNames("p/secret");
    } else {
      setup.guardNames("p/secret", way == "in" ? Crossing::In : Crossing::Out);
    }
  }

  void any_entry(Call& /*call*/) override { abort(EIO); }
};

}  // namespace

CHAPERONE_SUPERVISOR(NameKeeper, "name-keeper", "guards the names under p/secret")
