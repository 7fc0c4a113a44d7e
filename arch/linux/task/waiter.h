#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "arch/linux/host/kernel.h"

namespace chaperone {

class TaskTable;

// Collects the tracees' stops in batches, so that none is starved.
class Waiter {
 public:
  Waiter(Kernel& kernel, const TaskTable& tasks) : kernel_(&kernel), tasks_(&tasks) {}

  // A task that has ended stays a zombie, unseen by its parent, until it is reaped.
  WaitEvent next(Deadline deadline);

  // The next stop of one thread, while all others wait. Nothing if it has died, or if it does not
  // stop within seconds.
  std::optional<WaitEvent> nextFor(int tid);

  // For a zombie that is to stay one: its end is not reported again. 0 for none.
  void overlook(int tid) { overlooked_ = tid; }

  void watchDescriptors(const std::vector<int>& descriptors) { descriptors_ = descriptors; }

  void push(const WaitEvent& event);
  void dropStopOf(int tid);
  [[nodiscard]] bool hasEventOf(int tid) const;

 private:
  struct RecentStop {
    int tid;
    Clock::time_point when;
  };

  // So many slow stops in a row end the polling.
  static constexpr int kMostPollCredit = 4;

  Clock::time_point endOfPolling(Clock::time_point start);
  void noteWait(Clock::duration time);
  void noteTaken(const WaitEvent& event, Clock::time_point start, Clock::time_point now);

  [[nodiscard]] bool isTreeLarge() const;
  void pollOneStop();
  void pollAllEvents(Clock::time_point now);
  void sweep();
  void takeEventOf(int tid);
  std::optional<WaitEvent> awaitSignal(Deadline deadline);
  Kernel::Pending awaitInput(Deadline deadline);

  Kernel* kernel_;
  const TaskTable* tasks_;
  std::deque<WaitEvent> ready_;
  std::vector<int> descriptors_;
  bool needsSweep_ = true;  // a stop may be waiting for which no signal is
  int overlooked_ = 0;
  bool justTimedOut_ = false;
  bool wasNotified_ = false;
  unsigned eventsSinceSignal_ = 0;
  int pollCredit_ = kMostPollCredit;

  // Only in a large tree.
  std::vector<RecentStop> recentStops_;
  Clock::time_point nextSweep_;
};

}  // namespace chaperone
