#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <vector>

#include "chaperone/descriptor.h"
#include "chaperone/walk.h"
#include "runtime/backend/resolution.h"

namespace chaperone {

// The thread for which a name is resolved, by its ids in the monitor's PID namespace.
struct Viewpoint {
  int pid = 0;
  int tid = 0;
  bool sharesOurRoot = false;    // known to; the kernel may then take the steps from there for us
  bool inheritsOurRoot = false;  // nothing has given it another, for when we may not look
  bool checksMounts = false;  // an open file has no name unless its mount is the thread's or ours
  int start = -1;  // our own descriptor for the query's directory, where /proc does not show that
};

struct PathWalk {
  Resolution resolution;

  // Threads whose descriptor tables the walk went through: the caller, for a directory descriptor,
  // and the owner of each /proc/PID/fd/N link. The owners of other magic links, such as
  // /proc/PID/cwd, are listed too, since they can likewise change where the name leads.
  std::vector<int> descriptorOwners;

  // It went through a magic link that can change with no call that the gate knows: one of a task
  // other than the caller and its leader, or one in map_files.
  bool passesUnsteadyLink = false;

  // `resolution.error` stems from the monitor's limits (it may not look at a non-dumpable task, or
  // has run out of descriptors), and the kernel would not have given it to the program.
  bool monitorFailed = false;
  bool lacksStart = false;         // it has failed at the directory or descriptor that it starts at
  bool meetsDetachedFile = false;  // see Viewpoint::checksMounts

  // The outcome is the same for all who have our root and rights: the walk kept out of /proc, which
  // depends on who looks. The kernel may still refuse to follow a link that we have followed.
  bool isPlainlyAbsent = false;
  bool isPlainlyPresent = false;
  bool passesLink = false;

  // Of a file that is plainly present.
  struct stat status{};
  Descriptor handle;  // O_PATH; sure to be there only for WalkNeeds::Handle

  Walk steps;  // only for WalkNeeds::Steps
};

enum class WalkNeeds : std::uint8_t {
  Name,    // saves steps, but a name that is missing on procfs may pass for any other
  Handle,  // as Name, and a handle on the file
  Error,
  Steps,  // as Error, and takes them one by one
};

// Walks a name as path_resolution(7) does for that thread: from its root, working directory or
// descriptor, with /proc/self meaning that thread. Paths come out as the monitor would name them.
PathWalk resolvePath(Viewpoint viewpoint, const PathQuery& query,
                     WalkNeeds needs = WalkNeeds::Error);

// By the text alone.
std::string joinedPath(std::string directory, std::string_view name);

// The start directory joined with the name, with no walk unless the name holds "..".
std::string absolutePath(Viewpoint viewpoint, const PathQuery& query);

// An absolute path or a name such as "pipe:[42]"; "" if the descriptor is not open. Throws
// ArgumentError if the monitor may not look.
std::string descriptorPath(Viewpoint viewpoint, int fd);

}  // namespace chaperone
