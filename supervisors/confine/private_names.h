#pragma once

#include <optional>
#include <string>

#include "chaperone/rt_ifc.h"
#include "chaperone/subscription.h"
#include "file_policy.h"
#include "private_directory.h"

namespace confine {

// The names that the tree has made in /tmp and /dev/shm, which lead into its private directory.
// No promise rests on this: a call that slips past still meets the policy.
class PrivateNames {
 public:
  // Until there is such a name, only the first need stop.
  static void addCreatingCalls(chaperone::Subscription& calls);
  static void addUsingCalls(chaperone::Subscription& calls);

  // Whether a new file of this name would be private, if no rule granted it.
  static bool covers(const std::string& path);

  // At a call's entry: rewrites each such name in it, a new one included. `isJudged` says that a
  // verdict on the call is to follow.
  void redirect(chaperone::RtIfc& runtime, const FilePolicy& files,
                const PrivateDirectory& directory, bool isJudged);

 private:
  struct Tree {
    chaperone::RtIfc* runtime;
    const FilePolicy* files;
    const PrivateDirectory* directory;
  };

  // Where a resolved name really is, if elsewhere. `isMade` says that the call makes it.
  std::optional<std::string> placeOf(const std::string& path, const Tree& tree, bool isMade);
  void redirect(chaperone::Path path, const Tree& tree, bool isMade);
  void redirect(chaperone::SockAddr address, const Tree& tree, bool isMade);
  static void redirectListing(chaperone::Path path, const Tree& tree);
  void redirectInterpreter(const chaperone::Call& exec, const std::string& name, const Tree& tree);

  bool isInUse_ = false;
};

}  // namespace confine
