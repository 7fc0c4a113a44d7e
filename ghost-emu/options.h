#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/loading/supervisor_choice.h"

namespace chaperone::ghost {

// Our own dynamic loader must not act on the variables that are meant for the guest's, so they
// cross an exec under this prefix.
inline constexpr std::string_view kHiddenVariablePrefix = "GHOST_EMU_GUEST_";

struct Options {
  std::optional<std::string> protection;
  std::vector<SupervisorChoice> supervisors;
  std::string sysroot;  // absolute
  unsigned windows = 8;
  bool printsStatistics = false;
  bool isMonitored = false;  // the monitor runs the supervisors' other hooks
  std::optional<std::string> logFile;
  int logDescriptor = -1;
  std::vector<int> ownDescriptors;  // the log and libraries, for the next emulator; in order
  std::string program;
  std::vector<std::string> arguments;  // from argv[0]
  bool wantsHelp = false;
  bool wantsVersion = false;

  // The command line, less our own name, that parses to these options.
  [[nodiscard]] std::vector<std::string> words() const;
};

// Throws Error.
Options parseOptions(std::span<const std::string> words);

}  // namespace chaperone::ghost
