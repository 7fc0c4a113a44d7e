#pragma once

#include <optional>

#include "arch/linux/path/path_resolver.h"
#include "chaperone/rt_ifc.h"
#include "chaperone/subscription.h"

// Whether a thread sees the file system as the monitor does. Most do, and the kernel can then look
// their names up for us in fewer steps. Every answer is "no" when in doubt.

namespace chaperone {

class Task;

// What we have found out since the thread began, ran a program or changed its credentials.
struct RootAndRights {
  std::optional<bool> sharesOurRoot;
  std::optional<bool> hasOurRights;
  std::optional<Credentials> credentials;
};

// The calls that can change them. Each must stop, and be passed to noteCall().
Subscription rootAndRightsChangers();
void noteCall(Task& task, Sys call);

Viewpoint viewpointOf(Task& task);
bool sharesOurRoot(Task& task);
bool hasOurRights(Task& task);
Credentials credentialsOf(Task& task);

}  // namespace chaperone
