#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace chaperone {

// One thing that Chaperone uses, as this kernel offers it to this user.
struct Feature {
  enum class State : std::uint8_t { Good, Weaker, Missing };

  std::string name;
  State state;
  std::string finding;
};

// Tries each in a scratch process where it must. Missing means that nothing can be supervised.
std::vector<Feature> probeFeatures();

}  // namespace chaperone
