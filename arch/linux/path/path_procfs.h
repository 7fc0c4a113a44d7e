#pragma once

#include <optional>
#include <string>

#include "arch/linux/path/path_resolver.h"

// The parts of procfs whose meaning depends on who looks. Every function throws ArgumentError
// rather than guess.

namespace chaperone {

bool isOnProcfs(int fd);

// What "self", or with `thread` "thread-self", reads as for `viewpoint` in the procfs whose top is
// `procRoot`. That procfs may belong to any PID namespace.
std::string selfLinkText(int procRoot, Viewpoint viewpoint, bool thread);

// The thread whose magic links lie in `directory`, by its id in our PID namespace; nothing if it
// has none there. Refuses the monitor's own with EACCES, as the kernel would refuse the program.
std::optional<int> magicLinkOwner(int directory, Viewpoint viewpoint);

// For a thread whose root link is closed to us: whether its root can only be ours.
bool mustShareOurRoot(int tid);

// Whether the kernel might let the thread into `directory`, which it closed to us.
bool maySearchMoreThanUs(int tid, int directory);

}  // namespace chaperone
