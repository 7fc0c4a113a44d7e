#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/loading/supervisor_choice.h"

namespace chaperone {

// An option that one subcommand adds. The name may end in a short form, as in "output,o".
struct OwnOption {
  const char* name;
  bool takesValue = true;
};

// The options of `run`, which the other subcommands share.
struct Options {
  std::vector<SupervisorChoice> supervisors;
  std::optional<std::string> mappingFile;
  std::optional<std::string> logFile;
  bool pushDown = true;
  bool wantsHelp = false;
  Settings own;                       // in their order; "true" where there is no value
  std::vector<std::string> operands;  // everything from the first word that is no option
};

// Throws Error.
Options parseOptions(std::span<const std::string> words, std::span<const OwnOption> own = {});

}  // namespace chaperone
