#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/backend/backend.h"
#include "runtime/call/call_state.h"
#include "runtime/loading/blueprint.h"

namespace chaperone {

// One supervisor's object for one process. A call in flight shares it, so an object that has been
// switched away from still sees the exits of the entries that it saw.
struct Layer {
  const Blueprint* blueprint;
  std::unique_ptr<Supervisor> object;
  std::chrono::milliseconds timerPeriod{};
};

using LayerPtr = std::shared_ptr<Layer>;

struct Process {
  int pid = 0;
  std::string executable;
  std::vector<LayerPtr> layers;  // in entry order
  // The mapping file's choices that are still on. Their layers follow the policy's stack, and may
  // have switched.
  std::vector<const Blueprint*> mapped;
  bool lacksVdso = false;
  bool warnedOfUnreadable = false;
  bool warnedOfUnmadeCall = false;

  [[nodiscard]] MemoryWatch memoryWatch() const;  // of all its layers
};

// A thread's call in flight.
struct PendingCall {
  struct Participant {
    LayerPtr layer;
    ArgSet guarded;
    bool isStale = false;  // something that it guarded has been rewritten
    bool hasRun = false;
    bool wantsExit = false;
    bool hasSeenWait = false;
  };

  CallState state;
  std::vector<Participant> participants;
  std::optional<std::int64_t> answer;  // the first abort, fake or kill
  bool isDenied = false;
  bool awaitsExit = false;
  bool isArriving = false;            // before the entry handlers
  bool isUnderWay = false;            // past them
  std::chrono::microseconds delay{};  // before its entry is reported again
  bool isDeferred = false;
  bool hasArrived = false;  // before it was deferred
  std::string execTarget;
};

class ProcessTable {
 public:
  Process& add(int pid);
  void remove(int pid);
  [[nodiscard]] Process* find(int pid);

  PendingCall& callOf(int tid) { return calls_[tid]; }
  void removeThread(int tid) { calls_.erase(tid); }
  void renameThread(int from, int to);

  [[nodiscard]] bool isDeferred(int tid) const;
  void wake(int tid);
  std::vector<int> takeWoken() { return std::exchange(woken_, {}); }

  // When to look for calls that are due for onWait(). It may be early.
  void checkWaitsBy(Clock::time_point time) { nextWaitCheck_ = earlier(nextWaitCheck_, time); }
  [[nodiscard]] Deadline nextWaitCheck() const { return nextWaitCheck_; }
  // If it is time: the threads whose exits are awaited. The next check is then the caller's to ask.
  std::vector<int> takeThreadsToCheck();

  // Timers. A due one is rescheduled and returned, if its layer is still on its process.
  struct DueTimer {
    Process* process;
    LayerPtr layer;
  };
  void schedule(int pid, const LayerPtr& layer);
  [[nodiscard]] Deadline nextTimer() const;
  std::vector<DueTimer> takeDueTimers();

 private:
  struct Timer {
    int pid;
    std::weak_ptr<Layer> layer;
  };

  std::unordered_map<int, Process> processes_;
  std::unordered_map<int, PendingCall> calls_;
  std::multimap<Clock::time_point, Timer> timers_;
  Deadline nextWaitCheck_;
  std::vector<int> woken_;
};

}  // namespace chaperone
