#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "arch/linux/task/tree.h"

namespace chaperone {

// A hard limit on processor time is meant for each of the command's processes, but binds us too,
// who work for them all. Before it bites, we hand the tree to a copy of ourselves, which has a
// whole allowance as any new process does. Where we cannot, we say why the tree must end.
class Relay {
 public:
  explicit Relay(Tree& tree);

  // Between two stops. It may return in the copy; the original then exits. `isCalm` says that no
  // task is about to be born.
  void advance(bool isCalm, int commandPid);

  // True if the stop is to wait until advance() gives it back.
  bool holds(const WaitEvent& event);

  [[nodiscard]] Deadline nextStep() const { return givesUpAt_; }

 private:
  [[nodiscard]] std::string findObstacle() const;
  void gather(bool isCalm);
  void handOver();
  void release();

  Tree* tree_;
  std::optional<std::chrono::seconds> limit_;
  unsigned turns_ = 0;
  Deadline givesUpAt_;  // set while we gather the threads
  Clock::time_point nextTry_;
  std::vector<WaitEvent> held_;
  std::string obstacle_;
};

}  // namespace chaperone
