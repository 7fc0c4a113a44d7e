#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arch/linux/launch/command.h"
#include "chaperone/descriptor.h"
#include "chaperone/launch.h"
#include "monitor/options.h"
#include "runtime/loading/policy.h"

namespace chaperone {

// How a SPARC executable is run: on ghost-emu, which loads the supervisors that watch windows.
class Emulation {
 public:
  // Nothing for any other command. Takes the supervisors that the monitor has no hook to run for
  // out of `options`. Throws Error.
  static std::optional<Emulation> plan(const Command& command, Options& options);

  [[nodiscard]] Command command() const { return Command(words_); }

  // In the monitor, before and after the supervisors are configured.
  void declareNeeds(Launch& launch) const;
  void keepDescriptors(Launch& launch) const;

 private:
  std::string pass(int fd);
  std::string passSpec(const std::string& file);

  std::vector<std::string> words_;
  std::vector<std::string> neededFiles_;
  std::vector<Descriptor> passed_;  // the monitor closes its copies with all that it inherits
};

// Throws an Error if a supervisor is there for window events that it would never get.
void rejectIdleWindowHooks(const Policy& policy);

}  // namespace chaperone
