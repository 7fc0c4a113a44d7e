#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chaperone/rt_ifc.h"

namespace chaperone {

struct SupervisorChoice {
  std::string name;
  Settings settings;
};

// The options of `run` and `attach`.
struct Options {
  std::vector<SupervisorChoice> supervisors;
  std::optional<std::string> mappingFile;
  std::optional<std::string> logFile;
  bool pushDown = true;
  bool wantsHelp = false;
  std::vector<std::string> operands;  // everything from the first word that is no option
};

// Throws Error.
Options parseOptions(std::span<const std::string> words);

}  // namespace chaperone
