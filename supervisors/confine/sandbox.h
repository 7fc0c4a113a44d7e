#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "approvals.h"
#include "chaperone/setup.h"
#include "file_policy.h"
#include "name_server.h"
#include "net_policy.h"
#include "own_ipc.h"
#include "own_sockets.h"
#include "placeholders.h"
#include "private_directory.h"
#include "private_names.h"
#include "rules.h"
#include "tracked_secrets.h"
#include "x11_display.h"

namespace confine {

// The default policy and the user's rules: one for the whole tree.
struct Sandbox {
  // Also cuts down the launch's environment and descriptors. Throws Error.
  Sandbox(chaperone::Setup& setup, const std::vector<Rule>& rules, bool showsAddresses);

  CommandWords words;
  FilePolicy files;
  NetPolicy net;
  std::optional<NameServer> names;  // if any may be looked up, or is to be shown
  Approvals approvals;
  OwnSockets sockets;
  OwnIpc ipc;
  std::set<int> chosenPorts;  // bound by number, not left to the kernel
  PrivateDirectory directory;
  PrivateNames privateNames;
  std::optional<X11Display> display;
  std::optional<TrackedSecrets> trackedSecrets;
  bool namesAddresses;  // lets a socket be made only to see where it would go
  bool mayChangeOldFiles = false;
};

}  // namespace confine
