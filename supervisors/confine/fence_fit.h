#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "chaperone/launch.h"
#include "judge.h"

namespace confine {

// Our rules are about names, and a fence's about the files that had them at the start. This makes
// up the difference when a process outside replaces a granted file.
class FenceFit {
 public:
  // Widens the rules that a file system would lose. False if it had to, so that the monitor must
  // decide everything. `areFilesNamed` says that the user's rules name single files.
  bool takeOver(chaperone::Fence& fence, bool areFilesNamed);

  void addCalls(chaperone::Setup& setup) const;

  // At the entry of a call that nothing has denied.
  void handle(CallContext& context, bool isJudged);

  // Whether it is worth calling look() from time to time.
  [[nodiscard]] bool wantsLooks() const { return !isWatching_ && !directories_.empty(); }
  void look(chaperone::RtIfc& runtime);

 private:
  struct Grant {
    chaperone::FileRights rights;
    dev_t device;
    ino_t inode;
  };
  struct Directory {
    std::vector<std::string> granted;
    ino_t inode = 0;
    timespec lastChange{};  // when all of those were still there; 0 if we cannot be sure
  };

  static bool isIntact(const std::string& path, const Grant& grant);
  bool hasLostAny(const std::string& path, Directory& directory) const;
  [[nodiscard]] const std::string* findLost(std::string path) const;
  void startWatching(chaperone::RtIfc& runtime);
  void handleOpen(CallContext& context, bool isJudged);
  void handleExec(CallContext& context);

  std::map<std::string, std::string> copies_;  // of programs, in the private directory
  std::map<std::string, Grant> grants_;
  std::map<std::string, Directory> directories_;  // that hold them
  bool isWatching_ = false;
  bool hasOwnFence_ = false;
  bool hasWarned_ = false;
};

}  // namespace confine
