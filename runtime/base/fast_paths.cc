#include "runtime/base/fast_paths.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdlib>
#include <string_view>

#include "chaperone/errors.h"

namespace chaperone {
namespace {

// In the order of FastPath.
constexpr std::array<std::string_view, 7> kNames{"polling",       "lazy-sweeps", "shared-root",
                                                 "early-answers", "rule-keys",   "notifications",
                                                 "recording"};

std::bitset<kNames.size()> readThoseOff() {
  const char* setting = std::getenv("CHAPERONE_WITHOUT");
  std::bitset<kNames.size()> off;
  for (std::string_view rest = setting != nullptr ? setting : ""; !rest.empty();) {
    const std::string_view name = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    if (name == "all") {
      off.set();
    } else if (const auto* found = std::ranges::find(kNames, name); found != kNames.end()) {
      off.set(static_cast<std::size_t>(found - kNames.begin()));
    } else {
      throw Error(fmt::format("CHAPERONE_WITHOUT cannot name '{}'; use {} or all", name,
                              fmt::join(kNames, ", ")));
    }
  }
  return off;
}

}  // namespace

bool isOn(FastPath path) {
  static const std::bitset<kNames.size()> kOff = readThoseOff();
  return !kOff[static_cast<std::size_t>(path)];
}

}  // namespace chaperone
