// `chaperone doctor`.

#include <fmt/format.h>

#include <array>

#include "arch/linux/report/kernel_features.h"
#include "chaperone/errors.h"
#include "monitor/subcommands.h"

namespace chaperone {

int doctorCommand(Words words) {
  if (!words.empty()) {
    throw Error("doctor takes no arguments");
  }
  constexpr std::array kStates{"ok", "weaker", "MISSING"};
  bool canSupervise = true;
  for (const Feature& feature : probeFeatures()) {
    fmt::print("{:<8} {:<14} {}\n", kStates.at(static_cast<std::size_t>(feature.state)),
               feature.name, feature.finding);
    canSupervise = canSupervise && feature.state != Feature::State::Missing;
  }
  if (!canSupervise) {
    throw Error("this system lacks something that the monitor needs");
  }
  return 0;
}

}  // namespace chaperone
