#pragma once

#include <string>
#include <vector>

#include "chaperone/errors.h"
#include "chaperone/rt_ifc.h"

namespace chaperone {

// A `-s` of the command line, with the `-p`s after it.
struct SupervisorChoice {
  std::string name;
  Settings settings;
};

// Throws Error.
inline void addSetting(std::vector<SupervisorChoice>& choices, const std::string& setting) {
  const std::size_t equals = setting.find('=');
  if (choices.empty()) {
    throw Error("-p " + setting + " must follow the -s of its supervisor");
  }
  if (equals == std::string::npos) {
    throw Error("-p takes KEY=VALUE, not '" + setting + "'");
  }
  choices.back().settings.emplace_back(setting.substr(0, equals), setting.substr(equals + 1));
}

}  // namespace chaperone
