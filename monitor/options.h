#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/command_line.h"
#include "runtime/loading/supervisor_choice.h"

namespace chaperone {

// The options of `run`, which the other subcommands share.
struct Options {
  std::vector<SupervisorChoice> supervisors;
  std::optional<std::string> mappingFile;
  std::optional<std::string> logFile;
  bool pushDown = true;
  bool wantsStats = false;
  bool wantsHelp = false;
  Settings own;                       // in their order; "true" where there is no value
  std::vector<std::string> operands;  // everything from the first word that is no option
};

// `own` are the options that one subcommand adds. Throws Error.
Options parseOptions(std::span<const std::string> words, std::span<const KnownOption> own = {});

}  // namespace chaperone
