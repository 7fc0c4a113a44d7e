#pragma once

#include <string>
#include <vector>

#include "arch/linux/host/channel.h"
#include "arch/linux/launch/command.h"
#include "chaperone/launch.h"

// Carries a Launch from the monitor's supervisors to the process that becomes the command.

namespace chaperone {

// The launch that changes nothing.
Launch plainLaunch(const Command& command);

// In the monitor. It must be made while the inherited descriptors are open, since a fence may name
// them. Throws Error.
class LaunchTerms {
 public:
  explicit LaunchTerms(const Launch& launch);

  void send(const Channel& channel) const;

 private:
  std::string orders_;
  std::vector<Descriptor> files_;
};

// In the user's process: receives the terms and submits to them. Throws Error.
void acceptLaunchTerms(const Channel& channel);

}  // namespace chaperone
