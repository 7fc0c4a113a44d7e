#pragma once

#include <chrono>
#include <optional>

#include "arch/linux/task/tree.h"

namespace chaperone {

// Ends the tree with its command, if a supervisor has asked for that. The command stays a zombie
// meanwhile, which its parent cannot see until we have reaped it.
class TreeEnding {
 public:
  TreeEnding(Tree& tree, std::optional<std::chrono::milliseconds> grace)
      : tree_(&tree), grace_(grace) {}

  // When the command has ended before the others. True if its end is held back.
  bool begin(int commandPid, const ProcessEnd& how);

  [[nodiscard]] bool holdsBack(int pid) const { return pid == commandPid_; }
  [[nodiscard]] bool hasKilled() const { return hasKilled_; }
  [[nodiscard]] Deadline nextStep() const { return nextStep_; }

  // Kills the others once the grace is over, and shows the command's end once they have gone.
  void advance();

 private:
  Tree* tree_;
  std::optional<std::chrono::milliseconds> grace_;
  int commandPid_ = 0;
  Deadline nextStep_;
  bool hasKilled_ = false;
};

}  // namespace chaperone
