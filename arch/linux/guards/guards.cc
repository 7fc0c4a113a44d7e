#include "arch/linux/guards/guards.h"

namespace chaperone {

Guards::Guards(Mode mode) {
  add(describeMonitorGuard());
  add(describeLimitNotes());
  if (mode != Mode::Attached) {
    add(describeEscapeGuard(), {{"confining", toText(mode == Mode::Confining)}});
  }
  if (mode == Mode::Confining) {
    add(describeConfinementGuard());
  }
}

void Guards::add(Plugin plugin, const Settings& settings) {
  blueprints_.emplace_back(plugins_.emplace_back(std::move(plugin)), settings, "/");
}

std::vector<const Blueprint*> Guards::blueprints() const {
  std::vector<const Blueprint*> all;
  all.reserve(blueprints_.size());
  for (const Blueprint& blueprint : blueprints_) {
    all.push_back(&blueprint);
  }
  return all;
}

}  // namespace chaperone
