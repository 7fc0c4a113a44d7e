#pragma once

#include <deque>
#include <vector>

#include "runtime/loading/blueprint.h"

namespace chaperone {

// The monitor's own rules. They are supervisors like any other, and run after the user's, on the
// values that the kernel will get.
class Guards {
 public:
  enum class Mode : std::uint8_t { Attached, Started, Confining };

  explicit Guards(Mode mode);

  [[nodiscard]] std::vector<const Blueprint*> blueprints() const;

 private:
  void add(Plugin plugin, const Settings& settings = {});

  std::deque<Plugin> plugins_;
  std::deque<Blueprint> blueprints_;
};

Plugin describeMonitorGuard();      // nothing may be aimed at the monitor
Plugin describeEscapeGuard();       // nothing may get out from under it
Plugin describeConfinementGuard();  // nor get around a verdict
Plugin describeLimitNotes();        // says so when a limit of ptrace bites

}  // namespace chaperone
