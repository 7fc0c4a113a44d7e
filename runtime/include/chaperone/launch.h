#pragma once

#include <optional>
#include <string>
#include <vector>

namespace chaperone {

// What a rule allows on a file, or on everything in a directory.
using FileRights = unsigned;
inline constexpr FileRights kMayList = 1;     // open a directory
inline constexpr FileRights kMayRead = 2;     // read and run a file
inline constexpr FileRights kMayWrite = 4;    // write and truncate a file that exists
inline constexpr FileRights kMayArrange = 8;  // create, remove, rename and link

// Rules that the kernel enforces on the whole tree, with no stop, no race and no event. All that
// they do not allow fails with EACCES. A rule holds for the file that its path names at the start,
// and is left out if there is none. A fence has no say about attributes, stat(2) or sockets.
struct Fence {
  struct Rule {
    std::string path;
    FileRights rights = 0;
  };

  // What a fence covers on this kernel. The supervisor must decide the rest itself.
  struct Coverage {
    bool files = false;  // without this there are no fences; with it, no tracing of outsiders
    bool truncation = false;
    bool signals = false;  // none reaches a process outside the tree
  };

  std::vector<Rule> rules;
};

// How the command is started. Supervisors change it in configure(), one after the other.
struct Launch {
  // To be read.
  std::vector<std::string> command;
  std::string program;                    // the file that the search of PATH found
  std::vector<std::string> neededFiles;   // files and trees that Chaperone adds to run the command
  std::vector<std::string> trustedFiles;  // Chaperone's own; they need not exist yet
  Fence::Coverage fenceCoverage;

  // To be changed.
  std::vector<std::string> environment;             // as NAME=VALUE
  std::optional<std::vector<int>> keptDescriptors;  // if set, all others are closed
  std::vector<Fence> fences;                        // an access must pass each
  bool dropsPrivileges = false;                     // all capabilities, for good, also for root
  bool forbidsCoreDumps = false;                    // a dump is a file that no call asks for

  // A fence refuses a call only after every supervisor has seen it. With this, whoever adds one
  // must also refuse at entry each change to a file that it would.
  bool needsChangesJudged = false;

  // Made for this run, and cleared away at its end.
  std::vector<std::string> scratchDirectories;

  // If set, the tree ends with the command. The other processes get this long after its exit, or no
  // time if a signal killed it, and are then killed. Only then does its parent see its end.
  std::optional<int> graceMilliseconds;
};

}  // namespace chaperone
